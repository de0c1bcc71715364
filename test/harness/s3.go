package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Secret is the secret key of the server that StartS3 starts.
const S3Secret = "a-secret-for-tests"

// StartS3 starts SeaweedFS with one bucket, behind the link that it returns, and points the
// environment of the test and of its commands at it.
func StartS3(t *testing.T, bucket string) *Proxy {
	t.Helper()
	dir, address := t.TempDir(), FreeAddress(t)
	config := filepath.Join(dir, "s3.json")
	Must(t, os.WriteFile(config, []byte(`{"identities":[{"name":"hub","credentials":[{"accessKey":"hub","secretKey":"`+S3Secret+`"}],"actions":["Admin"]}]}`), 0o600))
	_, port, _ := net.SplitHostPort(address)
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=" + config, "-s3.port=" + port, "-s3.port.iceberg=0",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		_, port, _ := net.SplitHostPort(FreeAddress(t))
		args = append(args, "-"+name+"="+port)
	}
	cmd := exec.Command("weed", args...)
	cmd.Dir = dir
	Start(t, cmd)
	admin, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4("hub", S3Secret, ""), Region: "us-east-1", MaxRetries: 1})
	Must(t, err)
	Eventually(t, func() error { return admin.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) })
	link := StartProxy(t, address)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "http://" + link.Address(), "AWS_ACCESS_KEY_ID": "hub", "AWS_SECRET_ACCESS_KEY": S3Secret, "AWS_SESSION_TOKEN": "", "AWS_REGION": "us-east-1",
	} {
		t.Setenv(name, value)
	}
	return link
}
