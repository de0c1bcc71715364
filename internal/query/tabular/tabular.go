// Package tabular writes answers as CSV, the same for commands and for the page.
package tabular

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// Writer writes rows in which text stays text.
type Writer struct{ out *csv.Writer }

// New writes the headings.
func New(w io.Writer, headings ...string) Writer {
	s := Writer{csv.NewWriter(w)}
	s.Row(headings...)
	return s
}

// Row writes one. Flush reports a failure.
func (s Writer) Row(cells ...string) {
	record := make([]string, len(cells))
	for i, cell := range cells {
		record[i] = inert(cell)
	}
	_ = s.out.Write(record)
}

// Flush ends the file.
func (s Writer) Flush() error {
	s.out.Flush()
	return s.out.Error()
}

// inert keeps a spreadsheet from taking a cell for a formula.
func inert(cell string) string {
	if cell = Printable(cell); strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}

// Printable keeps text from sites from moving the cursor, colouring, or reordering a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
