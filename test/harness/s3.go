package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The bucket of an S3, and the user who may do anything there.
const (
	S3Bucket    = "archive"
	S3AccessKey = "tidemark-test-access-key"
	S3SecretKey = "tidemark-test-secret-key" //nolint:gosec // of a server that lives for one test
)

// S3 is a SeaweedFS server with one bucket.
type S3 struct {
	Address string // host:port
	Client  *minio.Client

	process *process
}

// StartS3 returns once the bucket takes objects. .ci/seaweedfs finds or installs the program.
func StartS3(dir string) (*S3, error) {
	program, err := Install("seaweedfs")
	if err != nil {
		return nil, err
	}
	port, err := freePorts(8)
	if err != nil {
		return nil, err
	}
	users := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
		S3AccessKey, S3SecretKey)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-master.raftHashicorp", "-master.electionTimeout=600ms", "-volume.max=32", "-volume.minFreeSpace=1MiB",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=users.json", "-s3.localSocket=s3.sock", "-s3.iam=false", "-s3.port.iceberg=0")
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s.port=%d", part, port+2*i), fmt.Sprintf("-%s.port.grpc=%d", part, port+2*i+1))
	}
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}

	s := &S3{Address: loopback(port)}
	s.Client, err = minio.New(s.Address, &minio.Options{Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return nil, err
	}
	if s.process, err = spawn(cmd, filepath.Join(dir, "weed.log")); err != nil {
		return nil, err
	}
	return s, s.process.await(100*time.Millisecond, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = s.Client.MakeBucket(ctx, S3Bucket, minio.MakeBucketOptions{}) // it may be there from the last try
		_, err := s.Client.PutObject(ctx, S3Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err == nil
	})
}

// Kill ends the server at once.
func (s *S3) Kill() { s.process.kill() }

// S3Env gives a broker these credentials, and keeps it from looking for others.
func S3Env(secretKey string) []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	}
}
