//go:build unix

// Package terminal gives tests a real pseudo-terminal, and shows them what a person would see on it.
package terminal

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/containerd/console"
)

const patience = 90 * time.Second

// Terminal is a pseudo-terminal with an emulator at its far end.
type Terminal struct {
	// TTY is the end for the program under test.
	TTY *os.File

	t       testing.TB
	control console.Console
	drained chan struct{}

	mutex  sync.Mutex
	screen *vt.Emulator
	raw    strings.Builder
}

// New opens a terminal, which the test's end closes.
func New(t testing.TB, width, height int) *Terminal {
	t.Helper()
	// Not creack/pty, whose Open can return someone else's terminal if the stack moves during its ioctl.
	control, name, err := console.NewPty()
	if err != nil {
		t.Fatal(err)
	}
	tty, err := os.OpenFile(name, os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	term := &Terminal{TTY: tty, t: t, control: control, drained: make(chan struct{}), screen: vt.NewEmulator(width, height)}
	term.Resize(width, height)
	go func() {
		defer close(term.drained)
		_, _ = io.Copy(display{term}, control) // ends in an error when the last TTY is closed
	}()
	t.Cleanup(func() {
		_ = tty.Close()
		_ = control.Close()
	})
	return term
}

type display struct{ *Terminal }

func (d display) Write(output []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.raw.Write(output)
	return d.screen.Write(output)
}

// Resize changes the window's size. The kernel signals the programs whose controlling terminal this is.
func (t *Terminal) Resize(width, height int) {
	t.t.Helper()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.screen.Resize(width, height)
	if err := t.control.Resize(console.WinSize{Width: uint16(width), Height: uint16(height)}); err != nil {
		t.t.Fatal(err)
	}
}

// Type presses keys.
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	if _, err := io.WriteString(t.control, keys); err != nil {
		t.t.Fatal(err)
	}
}

// Screen is the visible text.
func (t *Terminal) Screen() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return tidy(t.screen.String())
}

// WaitFor returns the screen once it shows all the texts.
func (t *Terminal) WaitFor(texts ...string) string {
	t.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		screen, complete := t.Screen(), true
		for _, text := range texts {
			complete = complete && strings.Contains(screen, text)
		}
		if complete {
			return screen
		}
		if time.Now().After(deadline) {
			t.t.Fatalf("the screen never showed %q:\n%s", texts, screen)
		}
	}
}

// Finish closes the TTY. It returns the text that is left in the scrollback and on the screen, and every
// byte that was written.
func (t *Terminal) Finish() (text, raw string) {
	t.t.Helper()
	_ = t.TTY.Close()
	select {
	case <-t.drained:
	case <-time.After(patience):
		t.t.Fatalf("something still has the terminal open:\n%s", t.Screen())
	}
	if t.screen.CursorHidden() || t.screen.IsAltScreen() {
		t.t.Error("the terminal was left with a hidden cursor, or on its alternate screen")
	}
	for _, line := range t.screen.Scrollback().Lines() {
		text += line.String() + "\n"
	}
	return tidy(text + t.screen.String()), t.raw.String()
}

func tidy(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
}
