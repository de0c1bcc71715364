package auth

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"
)

func TestServerCertificateIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys, err := OpenKeys(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		config, err := keys.CA.ServerTLS([]string{"hub.example.com"})
		if err != nil {
			t.Fatal(err)
		}
		served := func() []byte {
			pair, _ := config.GetCertificate(nil)
			return pair.Certificate[0]
		}
		first := served()
		if time.Sleep(time.Hour); !bytes.Equal(first, served()) {
			t.Error("it changed within an hour")
		}
		if time.Sleep(24 * time.Hour); bytes.Equal(first, served()) {
			t.Error("it was not renewed in a day")
		}
	})
}
