// Package printers shows the events of a run: as plain lines, a live view or JSON, and in report files.
//
// [New] gives the printer for a program's standard streams, [NewReport] one for a file, and [Multi] joins them.
// Pass a printer's Print method as the run's event callback, and close it when the run has returned.
//
// Text from the cluster stays text in every printer: it cannot control a terminal or a CI runner, or break a
// report's syntax.
package printers
