package relay

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"lapse/shared/timer"
)

const (
	// formatLine opens every message. Each further line is an instant and the ids due then, with spaces between.
	formatLine = "lapse-timer/1"
	// maxEntries keeps a message near 10 kB, and with prefetch bounds a consumer's memory.
	maxEntries = 250
)

// encode is most compact for entries in order of instant.
func encode(entries []timer.Entry) []byte {
	body := []byte(formatLine)
	for i, e := range entries {
		if i == 0 || e.At != entries[i-1].At {
			body = strconv.AppendInt(append(body, '\n'), e.At, 10)
		}
		body = append(append(body, ' '), e.ID...)
	}
	return append(body, '\n')
}

// decode returns 1 to maxEntries valid entries, or an error.
func decode(body []byte) ([]timer.Entry, error) {
	lines, ok := strings.CutPrefix(string(body), formatLine+"\n")
	if !ok {
		return nil, fmt.Errorf("the first line is not %q", formatLine)
	}
	var entries []timer.Entry
	for line := range strings.SplitSeq(strings.TrimSuffix(lines, "\n"), "\n") {
		instant, ids, _ := strings.Cut(line, " ")
		for id := range strings.SplitSeq(ids, " ") {
			e, err := timer.ParseEntry(instant, id)
			if err != nil {
				return nil, err
			}
			if len(entries) == maxEntries {
				return nil, errors.New("too many entries")
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}
