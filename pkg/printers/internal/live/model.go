package live

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	frameInterval = 100 * time.Millisecond
	// repaintEvery is the number of frames after which all is drawn afresh, since echoed keys move the cursor.
	// They can still leave a stale row in the scrollback.
	repaintEvery = 10
)

type (
	tick struct{}
	hide struct{}
)

// model animates a board.
type model struct {
	board         *board
	width, height int
	ticks         int
	frame         string
}

func (m *model) Init() tea.Cmd {
	m.draw()
	return nextTick()
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	if m.frame == "" {
		return m, nil
	}
	switch message := message.(type) {
	case hide:
		m.frame = ""
		return m, tea.Quit
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
		m.draw()
	case tick:
		m.draw()
		if m.ticks++; m.ticks%repaintEvery == 0 {
			return m, tea.Batch(nextTick(), tea.ClearScreen)
		}
		return m, nextTick()
	}
	return m, nil
}

// View rests the cursor on a blank line above the rows. From there a redraw finds the frame's top even after
// the terminal has rewrapped it, and an echoed Enter leaves only a blank line behind.
func (m *model) View() tea.View {
	return tea.View{Content: m.frame, Cursor: tea.NewCursor(0, 0), DisableBracketedPasteMode: true}
}

func (m *model) draw() {
	// The last column stays empty, because terminals disagree on when it wraps.
	m.frame = "\n" + strings.Join(m.board.render(m.width-1, frameHeight(m.height)-1, time.Now()), "\n")
}

// frameHeight leaves a third of the screen to the lines above the frame.
func frameHeight(screenHeight int) int { return max(screenHeight*2/3, 2) }

func nextTick() tea.Cmd {
	return tea.Tick(frameInterval, func(time.Time) tea.Msg { return tick{} })
}
