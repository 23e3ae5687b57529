package servers

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const backendVariable = "LAPSE_TEST_SERVERS"

// software names one server's packages in each source.
type software struct {
	name   string
	conda  string
	debian []string
}

// An installation is a directory into which a server's packages were unpacked.
type installation struct {
	prefix string
	debian bool
}

// install returns the software's installation, and makes it on first use.
func install(s software) (installation, error) {
	source, fill := "conda", s.installConda
	switch backend := os.Getenv(backendVariable); backend {
	case "conda":
	case "debian":
		source, fill = "debian", s.unpackDebian
	case "", "docker":
		if !onPath("micromamba") && onPath("apt-get") {
			source, fill = "debian", s.unpackDebian
		}
	default:
		return installation{}, fmt.Errorf("%s is %q: want docker, conda or debian", backendVariable, backend)
	}
	cache, err := CacheDir()
	if err != nil {
		return installation{}, err
	}
	in := installation{prefix: filepath.Join(cache, source+"-"+s.name), debian: source == "debian"}
	err = Locked(filepath.Base(in.prefix), func() error {
		marker := filepath.Join(in.prefix, ".installed")
		if _, err := os.Stat(marker); err == nil {
			return nil
		}
		fmt.Fprintf(os.Stderr, "installing %s into %s\n", s.name, in.prefix)
		if err := os.RemoveAll(in.prefix); err != nil {
			return err
		}
		if err := fill(in.prefix); err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o600)
	})
	if err != nil {
		return in, fmt.Errorf("cannot install %s. The tests need micromamba, or Debian's apt-get, "+
			"or Docker and redis-server: install one of these. Cause: %w", s.name, err)
	}
	return in, nil
}

func (s software) installConda(prefix string) error {
	_, err := output(exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", s.conda))
	return err
}

// unpackDebian unpacks the packages, and those of their dependencies that the system lacks. Unlike
// installing them, this needs no root and starts no system service.
func (s software) unpackDebian(prefix string) error {
	state := filepath.Join(prefix, "apt")
	for _, dir := range []string{"lists", "archives"} {
		if err := os.MkdirAll(filepath.Join(state, dir, "partial"), 0o755); err != nil {
			return err
		}
	}
	download := append([]string{"install", "--download-only", "--reinstall", "--no-install-recommends"}, s.debian...)
	for _, args := range [][]string{{"update"}, download} {
		options := []string{"-qq", "-o", "Debug::NoLocking=1", "-o", "Dir::Cache=" + state, "-o", "Dir::State::lists=" + state + "/lists"}
		if _, err := output(exec.Command("apt-get", append(options, args...)...)); err != nil {
			return err
		}
	}
	archives, err := filepath.Glob(filepath.Join(state, "archives", "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := output(exec.Command("dpkg-deb", "--extract", archive, prefix)); err != nil {
			return err
		}
	}
	return errors.Join(relocateErlang(prefix), os.RemoveAll(state))
}

// relocateErlang mends Debian's erl script, if it was unpacked: it has its root directory built in.
func relocateErlang(prefix string) error {
	for _, path := range (installation{prefix: prefix}).glob("usr/lib/erlang/bin/erl", "usr/lib/erlang/erts-*/bin/erl") {
		script, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		script = bytes.ReplaceAll(script, []byte("ROOTDIR=/usr/"), []byte("ROOTDIR="+prefix+"/usr/"))
		if err := os.WriteFile(path, script, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// programDirs lists where the installation keeps programs. RabbitMQ's own scripts come before the
// packagers' wrappers, which insist on a system-wide user and directory.
func (in installation) programDirs() []string {
	return in.glob("lib/rabbitmq/sbin", "usr/lib/rabbitmq/lib/*/sbin", "usr/lib/erlang/erts-*/bin",
		"usr/lib/postgresql/*/bin", "bin", "usr/bin", "usr/sbin")
}

func (in installation) glob(patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(in.prefix, pattern))
		paths = append(paths, matches...)
	}
	return paths
}

// process returns one of the installation's programs, with dir as its home and working directory.
// It inherits no setting that could point it at another server.
func (in installation) process(dir, program string, args ...string) *Process {
	dirs := in.programDirs()
	p := &Process{Path: filepath.Join(in.prefix, program), Args: args, Dir: dir, Env: []string{
		"HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8",
		"PATH=" + strings.Join(append(dirs, os.Getenv("PATH")), ":"),
	}}
	for _, programDir := range dirs {
		if path := filepath.Join(programDir, program); onPath(path) {
			p.Path = path
			break
		}
	}
	if in.debian {
		p.Env = append(p.Env, "LD_LIBRARY_PATH="+strings.Join(in.glob("usr/lib/*-linux-gnu", "lib/*-linux-gnu"), ":"))
	}
	return p
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// CacheDir returns the directory that keeps installed servers between runs.
func CacheDir() (string, error) {
	// PostgreSQL will not run as root, and no other user can read root's home.
	base := "/var/cache"
	if os.Geteuid() != 0 {
		var err error
		if base, err = os.UserCacheDir(); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(base, "lapse-test")
	return dir, os.MkdirAll(dir, 0o755)
}

// Locked runs work while no other goroutine or test program holds the named lock.
func Locked(name string, work func() error) error {
	cache, err := CacheDir()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(cache, name+".lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil {
		err = work()
	}
	return errors.Join(err, file.Close())
}
