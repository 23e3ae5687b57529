package harness

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

func init() { toxics.Register("cut_commit", new(commitCutter)) }

// CutCommits closes each MySQL connection that commits writes, until Restore, and returns a function that counts
// those cuts. If arrives is set the server commits first. The client cannot tell the two apart.
func (p *Proxy) CutCommits(arrives bool) (cuts func() int) {
	p.t.Helper()
	stream := map[bool]string{true: "downstream", false: "upstream"}[arrives]
	cutter := p.add(fmt.Sprintf(`{"type": "cut_commit", "stream": %q, "attributes": {"arrives": %t}}`, stream, arrives)).(*commitCutter)
	return func() int { return int(cutter.cuts.Load()) }
}

type commitCutter struct {
	Arrives bool `json:"arrives"`
	cuts    atomic.Int64
}

// endsCommit spots the end of a query whose last statement is COMMIT, or that of the reply to one: an OK packet
// that follows three or more (a login's comes sooner), and whose status is autocommit alone. Each is the end of
// its chunk, as the other side speaks next.
func (c *commitCutter) endsCommit(chunk []byte) bool {
	if !c.Arrives {
		return bytes.HasSuffix(chunk, []byte(";COMMIT"))
	}
	header, ok := bytes.CutSuffix(chunk, []byte("\x00\x00\x00\x02\x00\x00\x00"))
	sequence := len(header) - 1
	return ok && sequence > 0 && header[sequence] > 3 && bytes.HasSuffix(header[:sequence], []byte("\x07\x00\x00"))
}

// Pipe implements toxics.Toxic.
func (c *commitCutter) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			switch {
			case chunk == nil:
			case !c.endsCommit(chunk.Data):
				stub.Output <- chunk
				continue
			default:
				c.cuts.Add(1)
			}
			stub.Close()
			return
		}
	}
}
