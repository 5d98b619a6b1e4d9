package fact

import "time"

// Gates are the questions from outside that a batch puts after the rollout.
type Gates struct {
	List []Gate `json:"list"`
	// For is how long each must go on passing once it has begun to.
	For time.Duration `json:"for,omitempty"`
	// OfTrials says that the run's canaries are asked.
	OfTrials bool `json:"ofTrials,omitempty"`
}

// Gate is one of them.
type Gate struct {
	Name string `json:"name"`
	// PassesNeeded is how many good answers in a row show that it has begun to pass.
	PassesNeeded int `json:"passesNeeded"`
	// Delay is the least time after the rollout before it can answer.
	Delay time.Duration `json:"delay,omitempty"`
}

// GateResult sorts a gate's answers.
type GateResult string

const (
	// GatePassed is a good answer.
	GatePassed GateResult = "passed"
	// GateFailed is an answer against the release.
	GateFailed GateResult = "failed"
	// GateTooEarly says that an answer would still be about the release before. Its detail says how long that lasts.
	GateTooEarly GateResult = "too early"
	// GateUnanswered says nothing about the release: whoever would know could not be asked.
	GateUnanswered GateResult = "unanswered"
	// GateRefused is GateUnanswered for a reason that asking again does not change.
	GateRefused GateResult = "refused"
)

// GateAnswer is what came of asking a gate once.
type GateAnswer struct {
	// Gate is its position in the list.
	Gate   int        `json:"gate"`
	Result GateResult `json:"result"`
	Detail string     `json:"detail,omitempty"`
}
