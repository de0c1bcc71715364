package input

import "bytes"

// yamlDocument reads up to the next marker. Lists, bare or Kubernetes', are read item by item.
func (s *splitter) yamlDocument() {
	if s.atWord("-") {
		s.yamlSequence(s.emit, func() bool { return false })
		return
	}
	d := &draft{line: s.line}
	atItems := func() bool { return s.column == 0 && s.atWord("items:") }
	if !atItems() {
		s.scanYAML(d, atItems)
	}
	if atItems() && s.yamlList(d) {
		return
	}
	s.finishYAML(d)
	if !d.tooLong {
		s.emit(d.yamlDocument())
	}
}

// yamlList reads a Kubernetes list from its items key on. It reports false if d is something else.
func (s *splitter) yamlList(d *draft) bool {
	s.scanYAML(d, func() bool { return true })
	if !s.atWord("-") {
		return false
	}
	items := openList(d.yamlDocument().json, s.emit)
	if items == nil {
		return false
	}
	s.yamlSequence(items.add, func() bool { return s.column == 0 })
	s.finishYAML(d)
	rest := d.yamlDocument()
	items.close(rest)
	return true
}

// yamlSequence passes on each item of a block sequence, which lasts until ended or the document does.
func (s *splitter) yamlSequence(emit func(document), ended func() bool) {
	// Items that may define anchors are kept, up to this size, and parsed again before an alias.
	const maxAnchorBytes = 64 << 10
	var anchors []byte
	indent := s.column
	atItem := func() bool { return s.column <= indent && s.atWord("-") }
	for atItem() {
		d := &draft{line: s.line}
		s.scanYAML(d, func() bool { return atItem() || ended() })
		if d.tooLong {
			continue
		}
		item := d.yamlItem(anchors)
		if item.err == nil && bytes.Contains(d.text, []byte(" &")) && len(anchors)+len(d.text) <= maxAnchorBytes {
			anchors = append(anchors, d.text...)
		}
		emit(item)
	}
}

func (s *splitter) finishYAML(d *draft) {
	if !s.atYAMLEnd() {
		s.scanYAML(d, func() bool { return false })
	}
}

// scanYAML reads this line and those after it, up to the first text of one at which stop holds.
func (s *splitter) scanYAML(d *draft, stop func() bool) {
	for {
		for range s.column {
			s.keep(d, ' ')
		}
		s.keepLine(d)
		if s.peek(0) == eof {
			return
		}
		s.keep(d, s.next())
		for s.at(" ") {
			s.next()
		}
		blank := endsLine(s.peek(s.afterSpace(0))) || s.at("#")
		if s.atYAMLEnd() || !blank && stop() {
			return
		}
	}
}

// atYAMLEnd also holds where a JSON line starts: a file of them may begin with a broken one.
func (s *splitter) atYAMLEnd() bool {
	return s.peek(0) == eof || s.atMarker() || s.column == 0 && s.at("{")
}
