package servers

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"

	"github.com/redis/go-redis/v9"
)

var redisSoftware = software{name: "redis", conda: "redis-server", debian: []string{"redis-server", "redis-tools"}}

// RedisDatabases is how many numbered databases a Redis server has.
const RedisDatabases = 1024

// StartRedis starts Redis as a process. It syncs every write and announces expired keys.
func StartRedis() (*Server, error) {
	return launch("redis", func(s *Server) error {
		port, password := FreePort(), rand.Text()
		s.URL = fmt.Sprintf("redis://:%s@%s", password, address(port))
		s.probe = func(ctx context.Context) error {
			if err := dial(ctx, port); err != nil {
				return err // the client would log it
			}
			client := redis.NewClient(&redis.Options{Addr: address(port), Password: password})
			defer client.Close()
			return client.Ping(ctx).Err()
		}
		dir, err := s.makeDir(nil)
		if err != nil {
			return err
		}
		args := []string{
			"--bind", loopback, "--port", strconv.Itoa(port), "--requirepass", password, "--databases", strconv.Itoa(RedisDatabases),
			"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--notify-keyspace-events", "Ex",
		}
		if backend := os.Getenv(backendVariable); (backend == "" || backend == "docker") && onPath("redis-server") {
			s.runAs(&Process{Path: "redis-server", Args: args, Dir: dir})
			return nil
		}
		in, err := installServer(redisSoftware)
		if err != nil {
			return err
		}
		s.runAs(in.process(dir, "redis-server", args...))
		return nil
	})
}

// NewRedisDatabase takes the next numbered database of a Redis server, empties it and returns its URL.
// Database 0 holds the count.
func NewRedisDatabase(serverURL string) (string, error) {
	options, err := redis.ParseURL(serverURL)
	if err != nil {
		return "", err
	}
	client := redis.NewClient(options)
	defer client.Close()
	ctx := context.Background()
	taken, err := client.Incr(ctx, "databases-taken").Result()
	if err != nil {
		return "", err
	}
	number := 1 + int(taken)%(RedisDatabases-1)
	if _, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Select(ctx, number)
		pipe.FlushDB(ctx)
		return nil
	}); err != nil {
		return "", err
	}
	return withPath(serverURL, strconv.Itoa(number))
}
