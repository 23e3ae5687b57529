package wechat

import (
	"context"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/shared/provider/internal/rsakey"
)

func TestCertificatesOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiry := time.Now().Add(10 * refreshAfter)
		var published atomic.Pointer[string] // nil while downloads fail
		held := newCertificates(func(context.Context) (*certificateSet, error) {
			serial := published.Load()
			if serial == nil {
				return nil, errors.New("unavailable")
			}
			certificate := rsakey.Certificate{Certificate: &x509.Certificate{NotAfter: expiry}}
			return &certificateSet{bySerial: map[string]rsakey.Certificate{*serial: certificate}, downloaded: time.Now()}, nil
		})
		find := func(serial string) error {
			defer synctest.Wait()
			_, err := held.key(t.Context(), serial)
			return err
		}

		published.Store(new("A"))
		require.NoError(t, find("A"))

		published.Store(nil)
		time.Sleep(2 * refreshAfter)
		for range 2 * downloadBurst {
			require.NoError(t, find("A"), "an outage keeps what is held")
		}

		published.Store(new("B"))
		require.ErrorIs(t, find("B"), errSignature, "the ration is spent")
		time.Sleep(downloadEvery)
		require.NoError(t, find("A"))
		require.ErrorIs(t, find("A"), errSignature, "the refresh dropped a withdrawn certificate")
		require.NoError(t, find("B"))

		time.Sleep(time.Until(expiry) + time.Second)
		require.ErrorIs(t, find("B"), errSignature)
	})
}
