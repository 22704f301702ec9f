"""What a Tidemark plugin needs besides its rules: go-plugin's handshake, mutual TLS and shutdown."""

from __future__ import annotations

import base64
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

Request = TypeVar("Request", bound=Message)


def method(request: type[Request], answer: Callable[[Request], Message]) -> grpc.RpcMethodHandler[Request, Message]:
    """Makes a gRPC method of a function. An exception in it fails only that call."""
    return grpc.unary_unary_rpc_method_handler(
        lambda facts, _: answer(facts),
        request_deserializer=request.FromString,
        response_serializer=lambda message: message.SerializeToString(),
    )


def serve(services: dict[str, dict[str, grpc.RpcMethodHandler[Any, Any]]]) -> None:
    """Serves the broker that started this process, until it says to stop."""
    if os.environ.get("TIDEMARK_PLUGIN") != "policy":
        sys.exit("This is a Tidemark policy, which a broker starts. Try it with: broker policy check -- COMMAND")
    stop = threading.Event()

    def shutdown(_: Empty) -> Empty:
        stop.set()
        return Empty()

    services = services | {"plugin.GRPCController": {"Shutdown": method(Empty, shutdown)}}
    server = grpc.server(
        ThreadPoolExecutor(max_workers=4),
        handlers=[grpc.method_handlers_generic_handler(name, methods) for name, methods in services.items()],
        options=[("grpc.max_receive_message_length", 64 << 20)],
    )
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "policy")
    certificate = ""
    if broker := os.environ.get("PLUGIN_CLIENT_CERT"):
        credentials, certificate = _mutual_tls(broker.encode())
        server.add_secure_port(f"unix:{socket}", credentials)
    else:
        server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc|{certificate}", flush=True)
    stop.wait()
    server.stop(grace=0.1).wait()


def _mutual_tls(broker: bytes) -> tuple[grpc.ServerCredentials, str]:
    """Trusts only the broker's certificate, and makes one of our own for the handshake line."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    pair = (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        certificate.public_bytes(pem),
    )
    credentials = grpc.ssl_server_credentials([pair], root_certificates=broker, require_client_auth=True)
    der = certificate.public_bytes(serialization.Encoding.DER)
    return credentials, base64.b64encode(der).decode().rstrip("=")
