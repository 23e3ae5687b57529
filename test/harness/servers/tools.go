package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// Tools installs those of curl, jq and openssl that are not on PATH, and returns the directories to add to it.
// The error names any that it could not install.
func Tools() (dirs []string, failures error) {
	for _, name := range []string{"curl", "jq", "openssl"} {
		if onPath(name) {
			continue
		}
		in, err := software{name: name, conda: name, debian: []string{name}, program: name}.install()
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("some tests need %s: install it, or micromamba. Cause: %w", name, err))
			continue
		}
		dirs = append(dirs, in.launchers())
	}
	return dirs, failures
}

// Chromium looks for its data beside itself, so chromium-common is unpacked even if the system has it.
var chromiumSoftware = software{name: "chromium", debian: []string{"chromium", "chromium-common", "fonts-dejavu-core"}, program: "chromium"}

// Chromium returns the path of a Chromium or Chrome: the one that LAPSE_TEST_CHROMIUM names, or one on PATH.
// If there is none, it installs Debian's.
func Chromium() (string, error) {
	if path := os.Getenv("LAPSE_TEST_CHROMIUM"); path != "" {
		return exec.LookPath(path)
	}
	for _, name := range []string{"chromium", "google-chrome", "chromium-browser", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	in, err := chromiumSoftware.install()
	if err != nil {
		return "", fmt.Errorf("the browser tests need Chromium or Chrome: install one, or set LAPSE_TEST_CHROMIUM to its path. Cause: %w", err)
	}
	return filepath.Join(in.launchers(), chromiumSoftware.program), nil
}

// Java returns the path of the java program of a JDK, version 17 or later.
func Java() (string, error) {
	return interpreter{program: "java", conda: "openjdk", flag: "--list-modules", version: `jdk\.compiler@(\d+)`, oldest: 17}.find()
}

// Node returns the path of Node.js, version 26 or later.
func Node() (string, error) {
	return interpreter{program: "node", conda: "nodejs", flag: "--version", version: `^v(\d+)`, oldest: 26}.find()
}

// An interpreter runs an example.
type interpreter struct {
	program, conda string
	// flag makes the program print something in which the pattern version captures its major version.
	flag, version string
	oldest        int
}

// find returns the program on PATH if that is new enough, and otherwise installs conda-forge's.
// Debian's packages of these work only at their system-wide paths.
func (i interpreter) find() (string, error) {
	if printed, err := exec.Command(i.program, i.flag).Output(); err == nil {
		if match := regexp.MustCompile(i.version).FindSubmatch(printed); match != nil {
			if major, _ := strconv.Atoi(string(match[1])); major >= i.oldest {
				return exec.LookPath(i.program)
			}
		}
	}
	in, err := software{name: i.conda, conda: fmt.Sprintf("%s>=%d", i.conda, i.oldest), program: i.program}.install()
	if err != nil {
		return "", fmt.Errorf("an example needs %s %d or later: install it, or micromamba. Cause: %w", i.conda, i.oldest, err)
	}
	return filepath.Join(in.launchers(), i.program), nil
}
