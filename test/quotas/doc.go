// Package quotas holds stock remoting clients, and some that misbehave, to their users' quotas. The gRPC SDKs' case is in package sdks.
package quotas
