package client

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// tunnel connects through the proxy that HTTPS_PROXY and NO_PROXY give an address. It returns nil,
// and no error, if they give none.
func (d *dialer) tunnel(address string, timeout time.Duration) (net.Conn, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	if err != nil || proxy == nil {
		return nil, err
	}
	port, known := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	if !known {
		return nil, fmt.Errorf("it must be an http:// or https:// URL, not %s://", proxy.Scheme)
	}
	conn, err := d.direct(net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)), timeout)
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), MinVersion: tls.VersionTLS12})
	}
	in := bufio.NewReader(conn)
	if err := cmp.Or(conn.SetDeadline(time.Now().Add(timeout)), requestTunnel(conn, in, address, proxy.User), conn.SetDeadline(time.Time{})); err != nil {
		conn.Close()
		return nil, err
	}
	return readingFrom{conn, in}, nil
}

func requestTunnel(conn net.Conn, in *bufio.Reader, address string, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(in, request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return err
}
