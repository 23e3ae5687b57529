package harness

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

// commitPacket is COMMIT in MySQL's protocol: a length of 7, sequence 0, COM_QUERY and the text.
var commitPacket = []byte("\x07\x00\x00\x00\x03COMMIT")

func init() { toxics.Register("cut_commit", new(commitCutter)) }

// CutCommits closes each MySQL connection at its COMMIT until Restore, and returns a function that counts those cuts.
// If arrives is set the server gets the COMMIT first. The client cannot tell the two apart.
func (p *Proxy) CutCommits(arrives bool) (cuts func() int) {
	p.t.Helper()
	cutter := p.add(fmt.Sprintf(`{"type": "cut_commit", "stream": "upstream", "attributes": {"arrives": %t}}`, arrives)).(*commitCutter)
	return func() int { return int(cutter.cuts.Load()) }
}

type commitCutter struct {
	Arrives bool `json:"arrives"`
	cuts    atomic.Int64
}

// Pipe implements toxics.Toxic. A client waits for the reply to COMMIT, so that ends its chunk.
func (c *commitCutter) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			switch {
			case chunk == nil:
			case !bytes.HasSuffix(chunk.Data, commitPacket):
				stub.Output <- chunk
				continue
			default:
				c.cuts.Add(1)
				if c.Arrives {
					stub.Output <- chunk
				}
			}
			stub.Close()
			return
		}
	}
}
