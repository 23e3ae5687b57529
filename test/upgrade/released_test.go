// Package upgrade tests this version on what the released binaries have written.
package upgrade

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"lapse/test/harness/servers"
)

// releasedCommit is the last release with schema 2.
const releasedCommit = "d013366427639b0a67ce3d4f930033a35b268869"

// releasedBinaries returns their directory. It builds them from the repository's history, once for each checkout.
var releasedBinaries = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(servers.Root(), ".cache", "test-bin", releasedCommit)
	return dir, servers.Locked("build-released", func() error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		source := dir + "-source"
		defer os.RemoveAll(source)
		return buildReleased(source, dir)
	})
})

func buildReleased(source, dir string) error {
	archive, err := run(servers.Root(), nil, "git", "archive", releasedCommit)
	if err != nil {
		return fmt.Errorf("this test builds the released version from Git's history, which a shallow clone lacks: run git fetch --unshallow: %w", err)
	}
	if err := os.MkdirAll(source, 0o755); err != nil {
		return err
	}
	if _, err := run(source, archive, "tar", "-xf", "-"); err != nil {
		return err
	}
	for name, pkg := range map[string]string{"order-api": "./order-api", "expiry-consumer": "./expiry-consumer", "lapse": "./standalone"} {
		// It has its own versions of the libraries, which compile in two thirds of the time unwatched and unoptimised.
		if _, err := run(source, nil, "go", "build", "-race=false", "-gcflags=all=-dwarf=false -N -l", "-buildvcs=false", "-o", filepath.Join("bin", name), pkg); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(source, "bin"), dir)
}

func run(dir string, input []byte, program string, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	return output, nil
}
