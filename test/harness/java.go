package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ApacheVersion is the release of Apache RocketMQ that Tidemark is compared with.
const ApacheVersion = "5.5.0"

// ClientClassPath returns the class path of a release's clients and mqadmin.
func ClientClassPath(version string) (string, error) {
	return ClassPath("org.apache.rocketmq:rocketmq-tools:" + version)
}

// ClassPath returns a class path with the given Maven artifacts
// (group:artifact:version) and all that they need. The first call for a set
// runs mvn; the jars then stay in the user's cache directory.
func ClassPath(artifacts ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "tidemark", "jars")
	sum := sha256.Sum256([]byte(strings.Join(artifacts, " ")))
	dir := filepath.Join(cache, fmt.Sprintf("%x", sum[:8]))
	if _, err := os.Stat(dir); err != nil {
		if err := fetchJars(dir, artifacts); err != nil {
			return "", fmt.Errorf("fetch %v: %w", artifacts, err)
		}
	}
	return filepath.Join(dir, "lib", "*"), nil
}

// fetchJars fills a scratch directory and renames it, so dir is whole or absent.
func fetchJars(dir string, artifacts []string) error {
	pom := "<project><modelVersion>4.0.0</modelVersion><groupId>tidemark</groupId><artifactId>jars</artifactId><version>0</version><dependencies>\n"
	for _, artifact := range artifacts {
		part := strings.Split(artifact, ":")
		if len(part) != 3 {
			return fmt.Errorf("%q is not group:artifact:version", artifact)
		}
		pom += fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n", part[0], part[1], part[2])
	}
	pom += "</dependencies></project>\n"

	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "fetching")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.WriteFile(filepath.Join(scratch, "pom.xml"), []byte(pom), 0o600); err != nil {
		return err
	}
	mvn := exec.Command("mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	mvn.Dir = scratch
	if out, err := mvn.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn: %w\n%s", err, out)
	}
	if err := os.Rename(scratch, dir); err != nil {
		if _, raced := os.Stat(dir); raced != nil {
			return err
		}
	}
	return nil
}

// Java prepares a JVM for RocketMQ's classes. Their logs and local offsets go
// under home. args are further JVM flags, the main class, and its arguments.
func Java(home, classPath string, args ...string) *exec.Cmd {
	flags := []string{"-cp", classPath, "-Duser.home=" + home, "-Dfile.encoding=UTF-8"}
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref"} {
		flags = append(flags, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	cmd := exec.Command("java", append(flags, args...)...)
	cmd.Env = append(os.Environ(), "ROCKETMQ_HOME="+home)
	dieWithParent(cmd)
	return cmd
}

// Compile runs javac on sources, and returns classPath with the classes, which
// it writes to dir, in front.
func Compile(dir, classPath string, sources ...string) (string, error) {
	args := []string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-parameters", "-encoding", "UTF-8", "-cp", classPath, "-d", dir}
	if out, err := exec.Command("javac", append(args, sources...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("javac: %w\n%s", err, out)
	}
	return dir + string(os.PathListSeparator) + classPath, nil
}
