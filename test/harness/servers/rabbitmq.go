package servers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/testcontainers/testcontainers-go"
)

var rabbitSoftware = software{
	name:  "rabbitmq",
	conda: "rabbitmq-server=4.2",
	// Erlang loads its libraries from one root, so they are unpacked even if the system has some.
	debian: strings.Fields(`rabbitmq-server erlang-base erlang-asn1 erlang-crypto erlang-eldap erlang-inets erlang-mnesia
		erlang-os-mon erlang-parsetools erlang-public-key erlang-runtime-tools erlang-ssl erlang-syntax-tools erlang-tools erlang-xmerl`),
}

const (
	// Erlang's schedulers otherwise spin while idle, on cores that the tests need.
	noBusyWait   = "+sbwt none +sbwtdcpu none +sbwtdio none"
	loopbackOnly = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
)

// StartRabbitMQ starts RabbitMQ 4.2 (from Debian's packages, theirs) with the management plugin.
func StartRabbitMQ() (*Server, error) {
	if !useDocker() {
		nodes, err := StartRabbitMQCluster(1)
		if err != nil {
			return nil, err
		}
		return nodes[0], nil
	}
	return launch("rabbitmq", func(s *Server) error {
		password := rand.Text()
		port, managementPort := s.addressRabbitMQ(password)
		d, err := s.runInDocker(testcontainers.ContainerRequest{
			Image: "rabbitmq:4.2-management",
			Env:   map[string]string{"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": noBusyWait},
			Files: []testcontainers.ContainerFile{
				{HostFilePath: advancedConfig(), ContainerFilePath: "/etc/rabbitmq/advanced.config", FileMode: 0o644},
				{Reader: strings.NewReader(userConfig(password)), ContainerFilePath: "/etc/rabbitmq/conf.d/20-user.conf", FileMode: 0o644},
			},
		}, map[int]int{5672: port, 15672: managementPort})
		s.ctl = func(args ...string) (string, error) {
			return d.exec("rabbitmq", append([]string{"rabbitmqctl"}, args...))
		}
		return err
	})
}

// StartRabbitMQCluster starts a cluster of processes, never containers. Close the first node last:
// it owns the port mapper through which the nodes find each other.
func StartRabbitMQCluster(size int) ([]*Server, error) {
	in, err := installServer(rabbitSoftware)
	if err != nil {
		return nil, err
	}
	c := &cluster{installation: in, password: rand.Text(), cookie: rand.Text(), epmdPort: strconv.Itoa(FreePort())}
	var nodes []*Server
	for range size {
		node, err := launch("rabbitmq", c.prepareNode)
		if err != nil {
			for _, started := range nodes {
				err = errors.Join(err, started.Close())
			}
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

type cluster struct {
	installation
	password, cookie, epmdPort string
	seed                       string // the first node, which the others join
}

func (c *cluster) prepareNode(s *Server) error {
	port, managementPort := s.addressRabbitMQ(c.password)
	name := fmt.Sprintf("rabbit%d@localhost", port)
	c.seed = cmp.Or(c.seed, name)

	config := userConfig(c.password) + fmt.Sprintf(
		"listeners.tcp.1 = %s\nmanagement.tcp.ip = %s\nmanagement.tcp.port = %d\n", address(port), loopback, managementPort)
	if name != c.seed {
		config += "cluster_formation.peer_discovery_backend = classic_config\n" +
			"cluster_formation.classic_config.nodes.1 = " + c.seed + "\n" +
			"cluster_formation.classic_config.nodes.2 = " + name + "\n"
	}
	dir, err := s.makeDir(map[string]string{"rabbitmq.conf": config, "enabled_plugins": "[rabbitmq_management].", ".erlang.cookie": c.cookie})
	if err != nil {
		return err
	}
	if name == c.seed {
		// Left alone, Erlang starts a port mapper that listens everywhere and outlives the node.
		epmd := c.process(dir, "epmd", "-address", loopback, "-port", c.epmdPort)
		s.cleanups = append(s.cleanups, epmd.Kill)
		if err := epmd.Start(); err != nil {
			return err
		}
	}

	node := c.process(dir, "rabbitmq-server")
	node.Env = append(node.Env,
		"RUNNING_UNDER_SYSTEMD=true", // makes the script exec the VM, so that signals reach it
		"ERL_EPMD_ADDRESS="+loopback,
		"ERL_EPMD_PORT="+c.epmdPort,
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_NODENAME="+name,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(FreePort()),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+noBusyWait+" "+loopbackOnly,
		"RABBITMQ_CTL_ERL_ARGS="+noBusyWait+" "+loopbackOnly,
		"RABBITMQ_CONF_ENV_FILE="+dir+"/rabbitmq-env.conf",
		"RABBITMQ_CONFIG_FILE="+dir+"/rabbitmq.conf",
		"RABBITMQ_CONFIG_FILES="+dir+"/conf.d",
		"RABBITMQ_ADVANCED_CONFIG_FILE="+advancedConfig(),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/enabled_plugins",
		"RABBITMQ_MNESIA_BASE="+dir+"/data",
		"RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_LOGS=-",
	)
	s.runAs(node)
	s.ctl = func(args ...string) (string, error) {
		cmd := exec.Command(c.process(dir, "rabbitmqctl").Path, args...)
		cmd.Env, cmd.Dir = node.Env, dir
		return output(cmd)
	}
	return nil
}

func (s *Server) addressRabbitMQ(password string) (port, managementPort int) {
	port, managementPort = FreePort(), FreePort()
	s.URL = fmt.Sprintf("amqp://lapse:%s@%s/", password, address(port))
	s.ManagementURL = fmt.Sprintf("http://lapse:%s@%s", password, address(managementPort))
	s.probe = func(ctx context.Context) error {
		conn, err := amqp.DialConfig(s.URL, amqp.Config{Dial: amqp.DefaultDial(probeTimeout)})
		if err != nil {
			return err
		}
		return errors.Join(conn.Close(), manage(ctx, http.MethodGet, s.ManagementURL+"/api/whoami"))
	}
	return port, managementPort
}

func userConfig(password string) string {
	return "default_user = lapse\ndefault_pass = " + password + "\n"
}

func advancedConfig() string { return filepath.Join(Root(), "deploy", "rabbitmq", "advanced.config") }

// NewVhost creates an empty virtual host on a RabbitMQ server. It returns its URL and a function that deletes it.
func NewVhost(serverURL, managementURL string) (string, func() error, error) {
	name := uniqueName()
	vhostURL, err := withPath(serverURL, name)
	if err != nil {
		return "", nil, err
	}
	resource := managementURL + "/api/vhosts/" + name
	remove := func() error { return manage(context.Background(), http.MethodDelete, resource) }
	// RabbitMQ gives the user who creates a virtual host all permissions in it.
	return vhostURL, remove, manage(context.Background(), http.MethodPut, resource)
}

func manage(ctx context.Context, method, resource string) error {
	request, err := http.NewRequestWithContext(ctx, method, resource, http.NoBody)
	if err != nil {
		return err
	}
	request.Close = true // an idle connection would look like a leaked goroutine
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s %s", method, request.URL.Path, response.Status, body)
	}
	return nil
}
