package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// profile starts a CPU profile of each of Lapse's services, and a count of MySQL's statements, if -profile asks for them.
// A profile's length is fixed at its start, so the returned function waits for that to pass. A later run replaces the files.
func (in *instance) profile(phase string, length time.Duration) (wait func()) {
	s := in.session
	if s.profileDir == "" || !in.isLapse() {
		return func() {}
	}
	save := func(subject, extension string, read func() ([]byte, error)) error {
		data, err := read()
		if err != nil {
			return err
		}
		name := notInFileName.ReplaceAllString(s.scenario+"-"+phase+"-"+in.name+"-"+subject, "-") + extension
		return errors.Join(os.MkdirAll(s.profileDir, 0o755), os.WriteFile(filepath.Join(s.profileDir, name), data, 0o644))
	}
	var group errgroup.Group
	for _, service := range in.services {
		group.Go(func() error {
			return save(service.name, ".pprof", func() ([]byte, error) {
				return service.admin.get(fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", math.Ceil(length.Seconds())))
			})
		})
	}
	counted := in.name != lapseSQLite
	if counted {
		if err := in.countStatements(); err != nil {
			log.Printf("%s: no list of statements, since the server cannot count them as MySQL does: %v", phase, err)
			counted = false
		}
	}
	return func() {
		if counted {
			s.note(save("statements", ".txt", in.listStatements))
		}
		s.note(group.Wait())
	}
}

// metric sums the series of a metric whose labels contain the text.
func (s *service) metric(name, labels string) (sum float64, err error) {
	page, err := s.admin.get("/metrics")
	if err != nil {
		return 0, err
	}
	found := false
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		found = true
		if strings.Contains(line, labels) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	if !found {
		return 0, fmt.Errorf("%s has no metric %s", s.name, name)
	}
	return sum, nil
}

func peakMemory(service string) string { return "Peak memory of " + service + ", MB" }

// withPeakMemory looks at each service's resident memory twice a second while do runs, and records the most.
func (in *instance) withPeakMemory(t *table, do func() error) error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	peaks := make([]float64, len(in.services))
	var failure error
	for finished := false; !finished; {
		select {
		case err := <-done:
			finished, failure = true, err
		case <-time.After(500 * time.Millisecond):
		}
		for i, s := range in.services {
			resident, err := s.metric("process_resident_memory_bytes", "")
			// A look may fall into a restart, but the last must succeed.
			if peaks[i] = max(peaks[i], resident); finished && failure == nil {
				failure = err
			}
		}
	}
	if failure != nil {
		return failure
	}
	for i, s := range in.services {
		t.record(peakMemory(s.name), in.name, peaks[i]/1e6)
	}
	return nil
}

// mysqlCounter reads a status variable of the whole server. It is not a number where the server has none such.
func (in *instance) mysqlCounter(name string) (value float64, err error) {
	if in.db == nil || in.name == lapseSQLite {
		return math.NaN(), nil
	}
	err = in.db.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value)
	if errors.Is(err, sql.ErrNoRows) {
		return math.NaN(), nil
	}
	return value, err
}
