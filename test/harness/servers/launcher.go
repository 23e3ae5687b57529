package servers

import (
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// fontConfig adds an installation's fonts, and its rules for names such as sans-serif, to the system's.
const fontConfig = `<fontconfig>
<dir>%[1]s/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>%[1]s/font-cache</cachedir>
<include ignore_missing="yes">/etc/fonts/conf.d</include>
<include ignore_missing="yes">%[1]s/etc/fonts/conf.d</include>
<include ignore_missing="yes">%[1]s/usr/share/fontconfig/conf.avail/60-latin.conf</include>
<include ignore_missing="yes">%[1]s/usr/share/fontconfig/conf.avail/49-sansserif.conf</include>
</fontconfig>
`

// launchers is a directory that can go on PATH: it has none of the programs that came as dependencies.
func (in installation) launchers() string { return filepath.Join(in.prefix, "launchers") }

func (in installation) writeLauncher(program string) error {
	path := in.process("", program).Path
	if !onPath(path) {
		return fmt.Errorf("the packages have no program %s", program)
	}
	fonts, script := filepath.Join(in.prefix, "fonts.conf"), "#!/bin/sh\n"
	if in.debian {
		script += "export LD_LIBRARY_PATH=" + quote(in.libraryPath()) + " FONTCONFIG_FILE=" + quote(fonts) + "\n"
	}
	script += "exec " + quote(path) + ` "$@"` + "\n"

	// A child that was forked now would have the script open for writing, which keeps it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(
		os.WriteFile(fonts, fmt.Appendf(nil, fontConfig, html.EscapeString(in.prefix)), 0o644),
		os.Mkdir(in.launchers(), 0o755),
		os.WriteFile(filepath.Join(in.launchers(), program), []byte(script), 0o755),
	)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
