package servers

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
)

// useDocker asks the docker command, because testcontainers panics where it finds no engine.
var useDocker = sync.OnceValue(func() bool {
	if backend := os.Getenv(backendVariable); backend != "" {
		return backend == "docker"
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "docker", "version").Run() == nil
})

type dockerRunner struct{ container testcontainers.Container }

// runInDocker creates the server's container. ports maps its ports to fixed ones on the host, since
// those that Docker picks change at each start.
func (s *Server) runInDocker(request testcontainers.ContainerRequest, ports map[int]int) (dockerRunner, error) {
	if _, err := output(exec.Command("docker", "version")); err != nil {
		return dockerRunner{}, fmt.Errorf("no Docker engine answers: %w", err)
	}
	bindings := network.PortMap{}
	for inside, outside := range ports {
		port := fmt.Sprintf("%d/tcp", inside)
		request.ExposedPorts = append(request.ExposedPorts, port)
		bindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback), HostPort: strconv.Itoa(outside)}}
	}
	request.HostConfigModifier = func(config *container.HostConfig) { config.PortBindings = bindings }
	created, err := testcontainers.GenericContainer(context.Background(), testcontainers.GenericContainerRequest{ContainerRequest: request})
	s.cleanups = append(s.cleanups, func() error {
		return testcontainers.TerminateContainer(created, testcontainers.StopTimeout(0))
	})
	d := dockerRunner{created}
	s.runner = d
	return d, err
}

func (d dockerRunner) Start() error { return d.container.Start(context.Background()) }
func (d dockerRunner) Stop() error  { return d.container.Stop(context.Background(), new(stopTimeout)) }

// Kill does not use Stop with no time-out, which would send SIGTERM first.
func (d dockerRunner) Kill() error {
	if !d.Running() {
		return nil
	}
	_, err := output(exec.Command("docker", "kill", d.container.GetContainerID()))
	return err
}

func (d dockerRunner) Running() bool {
	state, err := d.container.State(context.Background())
	return err == nil && state.Running
}

func (d dockerRunner) Logs() string {
	reader, err := d.container.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer reader.Close()
	logs, _ := io.ReadAll(reader)
	return string(logs)
}

func (d dockerRunner) exec(user string, command []string) (string, error) {
	status, reader, err := d.container.Exec(context.Background(), command, tcexec.WithUser(user), tcexec.Multiplexed())
	if err != nil {
		return "", err
	}
	out, err := io.ReadAll(reader)
	if status != 0 {
		err = fmt.Errorf("%v: exit status %d\n%s", command, status, out)
	}
	return string(out), err
}
