package progress

import (
	"encoding/json"
	"math"
	"time"
)

// Duration is a span of time whose JSON form is a number of seconds.
type Duration time.Duration

// String rounds to what a person cares about: "400ms", "14s", "2m5s".
func (d Duration) String() string {
	if time.Duration(d) < time.Second {
		return time.Duration(d).Round(100 * time.Millisecond).String()
	}
	return time.Duration(d).Round(time.Second).String()
}

// MarshalJSON writes seconds, to the millisecond.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(time.Duration(d).Milliseconds()) / 1000)
}

// UnmarshalJSON reads seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if err := json.Unmarshal(data, &seconds); err != nil {
		return err
	}
	*d = Duration(time.Duration(math.Round(seconds*1000)) * time.Millisecond)
	return nil
}
