// Package live shows a row for each workload below the scrolling output, on a terminal.
//
// It reads no input, and leaves the terminal's modes and the cursor's visibility alone. So standard input can be
// the manifest, Ctrl-C stays a signal, and not even SIGKILL leaves anything to restore.
package live

import (
	"io"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Printer keeps a frame up to date. Above it go the plain printer's lines, less those that the frame replaces.
type Printer struct {
	terminal *os.File
	environ  []string
	profile  colorprofile.Profile
	// errorsOnTerminal says whether standard error may be coloured, and shares the screen with the frame.
	errorsOnTerminal bool
	verbose          bool
	lines            *plain.Printer
	direct           plain.Sink
	board            *board

	// program is nil while no frame is shown.
	program *tea.Program
	stopped chan struct{}
}

// Terminal returns the file behind w, if that is a terminal.
func Terminal(w io.Writer) (*os.File, bool) {
	file, ok := w.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// New returns a printer that draws on terminal. Direct writes to the standard streams.
func New(terminal *os.File, errOut io.Writer, environ []string, options plain.Options, direct plain.Sink) *Printer {
	environ = append([]string{}, environ...) // nil would mean the process's own
	p := &Printer{terminal: terminal, environ: environ, verbose: options.Verbose, direct: direct, board: newBoard()}
	_, p.errorsOnTerminal = Terminal(errOut)
	p.profile = colourProfile(environ)
	p.lines = plain.New(options, p.show)
	lipgloss.EnableLegacyWindowsANSI(terminal)
	return p
}

// Print shows an event. The result removes the frame, and leaves the final report in its place.
func (p *Printer) Print(event progress.Event) {
	if event.Type == progress.EventResult {
		p.Hide()
		p.lines.Print(event)
		return
	}
	p.board.update(event, time.Now())
	p.lines.Print(event)
	if p.board.busy() {
		p.showFrame()
	} else {
		// Between two steps of a run, a credential plugin may need the terminal.
		p.Hide()
	}
}

// Hide erases the frame, and returns once nothing is drawing any more.
func (p *Printer) Hide() {
	if p.program == nil {
		return
	}
	p.program.Send(hide{})
	<-p.stopped
	p.program = nil
}

func (p *Printer) showFrame() {
	if p.program != nil {
		return
	}
	width, height := p.size()
	program := tea.NewProgram(&model{board: p.board, width: width, height: height},
		tea.WithOutput(p.terminal), tea.WithInput(nil), tea.WithoutSignalHandler(),
		tea.WithEnvironment(p.environ), tea.WithColorProfile(p.profile))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_, _ = program.Run() // without the frame, the lines above it still show the progress
	}()
	p.program = program
	p.stopped = stopped
}

func (p *Printer) show(block plain.Block) {
	if block.Kind == plain.Progress && !p.verbose {
		return
	}
	if block.IsDiagnostic() && !p.errorsOnTerminal {
		p.direct(block)
		return
	}
	if p.profile > colorprofile.ASCII {
		block = coloured(block)
	}
	if p.canInsert(block) {
		p.program.Send(tea.Println(strings.Join(block.Lines, "\n"))())
		return
	}
	p.Hide()
	p.direct(block)
}

// canInsert reports whether Bubble Tea can slip a block in above the frame, which avoids a flicker.
// It writes only to standard output, and garbles what does not fit on the screen beside the frame.
func (p *Printer) canInsert(block plain.Block) bool {
	if p.program == nil || block.IsDiagnostic() {
		return false
	}
	select {
	case <-p.stopped:
		return false
	default:
	}
	width, height := p.size()
	rows := 0
	for _, line := range block.Lines {
		rows += 1 + lipgloss.Width(line)/width
	}
	return rows+frameHeight(height) <= height && block.String() != "\n"
}

func (p *Printer) size() (width, height int) {
	width, height, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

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
