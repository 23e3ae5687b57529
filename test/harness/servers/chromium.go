package servers

import (
	"fmt"
	"os"
	"os/exec"
)

// Chromium returns the path of a Chromium or Chrome: the one that LAPSE_TEST_CHROMIUM names, or one
// on PATH. If there is none, it installs Debian's, which takes root.
func Chromium() (string, error) {
	if path := os.Getenv("LAPSE_TEST_CHROMIUM"); path != "" {
		return exec.LookPath(path)
	}
	var path string
	err := Locked("chromium", func() (err error) {
		for _, name := range []string{"chromium", "google-chrome", "chromium-browser", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
			if path, err = exec.LookPath(name); err == nil {
				return nil
			}
		}
		if os.Geteuid() != 0 {
			return err
		}
		fmt.Fprintln(os.Stderr, "installing chromium")
		for _, args := range [][]string{{"update"}, {"install", "--no-install-recommends", "chromium", "fonts-dejavu-core"}} {
			cmd := exec.Command("apt-get", append([]string{"-qq", "-o", "DPkg::Lock::Timeout=300"}, args...)...)
			cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
			if _, err := output(cmd); err != nil {
				return err
			}
		}
		path, err = exec.LookPath("chromium")
		return err
	})
	if err != nil {
		return "", fmt.Errorf("the browser tests need Chromium: install it (sudo apt-get install chromium), "+
			"or set LAPSE_TEST_CHROMIUM to its path. Cause: %w", err)
	}
	return path, nil
}
