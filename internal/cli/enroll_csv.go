package cli

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/input"
)

const (
	maxSitesBytes        = 64 << 20
	maxSites, maxColumns = 250_000, 512
	// maxPreamble is how many rows, such as a title, may stand above the header.
	maxPreamble = 20
)

// nameHeadings may head the column of names. If several do, the first of these wins.
var nameHeadings = []string{"name", "cluster", "site"}

// sheet is a CSV file, read up to the end of its header.
type sheet struct {
	rows *csv.Reader
	// keys holds each column's label key, and name is the index of the column of names.
	keys []string
	name int
}

// readSites returns one applicant for each row, good or bad. A row's labels override the common ones.
func readSites(src io.Reader, common map[string]string) ([]applicant, error) {
	text, err := io.ReadAll(io.LimitReader(input.Text(src), maxSitesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSitesBytes {
		return nil, errors.New("it is over the limit of 64 MiB")
	}
	s, err := openSheet(text)
	if err != nil {
		return nil, err
	}
	var sites []applicant
	lines, bad := map[string]int{}, 0
	for {
		cells, line, err := s.next()
		switch {
		case errors.Is(err, io.EOF) && len(sites) == 0:
			return nil, errors.New("it lists no site below its header")
		case errors.Is(err, io.EOF):
			return sites, nil
		case err != nil:
			return nil, err
		case len(sites) == maxSites:
			return nil, fmt.Errorf("it is over the limit of %d sites", maxSites)
		}
		site := s.site(cells, common)
		if site.line = line; lines[site.Name] == 0 {
			lines[site.Name] = line
		} else if site.problem == nil {
			site.problem = fmt.Errorf("%s is also on line %d", site.Name, lines[site.Name])
		}
		if site.problem != nil {
			bad++
		}
		if bad > maxLines {
			return nil, fmt.Errorf("over %d rows are bad, so none is enrolled; line %d: %w", maxLines, line, site.problem)
		}
		sites = append(sites, site)
	}
}

// openSheet takes the delimiter under which a row has a heading for the names.
func openSheet(text []byte) (*sheet, error) {
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	for _, delimiter := range ",;\t|" {
		s := &sheet{rows: csv.NewReader(bytes.NewReader(text))}
		s.rows.Comma, s.rows.FieldsPerRecord, s.rows.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
		for range maxPreamble {
			cells, line, _ := s.next() // what does not parse is not the header
			if s.name = nameColumn(cells); s.name >= 0 {
				if err := s.setKeys(cells); err != nil {
					return nil, fmt.Errorf("line %d: %w", line, err)
				}
				return s, nil
			}
		}
	}
	return nil, errors.New(`it needs a header row with a column "name", and a column for each label`)
}

func nameColumn(headings []string) int {
	for _, want := range nameHeadings {
		if i := slices.IndexFunc(headings, func(heading string) bool { return strings.EqualFold(heading, want) }); i >= 0 {
			return i
		}
	}
	return -1
}

// setKeys lowers the headings' case, so that "Region" gives the label that selectors look for.
func (s *sheet) setKeys(headings []string) error {
	if len(headings) > maxColumns {
		return fmt.Errorf("it is over the limit of %d columns", maxColumns)
	}
	for _, heading := range headings {
		key := strings.ToLower(heading)
		if key != "" && slices.Contains(s.keys, key) {
			return fmt.Errorf("two columns are headed %q", heading)
		}
		if err := events.Validate(&events.Register{Cluster: "any", Labels: map[string]string{key: ""}}); key != "" && err != nil {
			return fmt.Errorf("the heading %q cannot be a label's key: use letters, digits, '-', '_' and '.'", heading)
		}
		s.keys = append(s.keys, key)
	}
	return nil
}

// next returns the next row that is not blank, with its cells trimmed.
func (s *sheet) next() (cells []string, line int, err error) {
	for !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		if cells, err = s.rows.Read(); err != nil {
			return nil, 0, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
	}
	line, _ = s.rows.FieldPos(0)
	return cells, line, nil
}

func (s *sheet) site(cells []string, common map[string]string) (site applicant) {
	site.Labels = maps.Clone(common)
	for i, cell := range cells {
		switch {
		case cell == "":
		case i == s.name:
			site.Name = cell
		case i >= len(s.keys) || s.keys[i] == "":
			site.problem = fmt.Errorf("%q is in column %d, which has no heading", cell, i+1)
		default:
			site.Labels[s.keys[i]] = cell
		}
	}
	if site.problem == nil {
		site.problem = events.Validate(&events.Register{Cluster: site.Name, Labels: site.Labels})
	}
	return site
}
