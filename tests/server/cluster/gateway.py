"""A front for Temporal that demands mutual TLS and an API key. The dev server can do neither."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

API_KEY = "throwaway-key"
SERVER_NAME = "temporal.test"


@contextmanager
def gateway(upstream, folder):
    """Its address, and the variables that get a client through."""
    authority = _certify("authority")
    (ca, _), server, client = map(
        _pem, (authority, _certify(SERVER_NAME, authority), _certify("client", authority))
    )
    variables = {"TEMPORAL_API_KEY": API_KEY, "TEMPORAL_TLS_SERVER_NAME": SERVER_NAME}
    for name, data in {
        "SERVER_CA_CERT": ca,
        "CLIENT_CERT": client[0],
        "CLIENT_KEY": client[1],
    }.items():
        (folder / name).write_bytes(data)
        variables[f"TEMPORAL_TLS_{name}_PATH"] = str(folder / name)
    credentials = grpc.ssl_server_credentials([server[::-1]], ca, require_client_auth=True)
    with grpc.insecure_channel(upstream, [("grpc.enable_http_proxy", 0)]) as channel:
        front = grpc.server(ThreadPoolExecutor(32), [_Relay(channel)])
        port = front.add_secure_port("127.0.0.1:0", credentials)
        front.start()
        try:
            yield f"127.0.0.1:{port}", variables
        finally:
            front.stop(0).wait()


class _Relay(grpc.GenericRpcHandler):
    def __init__(self, channel):
        self._channel = channel

    def service(self, details):
        def relay(request, context):
            headers = dict(context.invocation_metadata())
            if headers.get("authorization") != f"Bearer {API_KEY}":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "Wrong key.")
            seconds = min(context.time_remaining(), 120)
            call = self._channel.unary_unary(details.method).future(request, seconds)
            context.add_callback(call.cancel)
            if call.code() != grpc.StatusCode.OK:
                context.abort(call.code(), call.details())
            return call.result()

        return grpc.unary_unary_rpc_method_handler(relay)


def _certify(name, issuer=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer[0].subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(issuer[1] if issuer else key, hashes.SHA256())
    )
    return certificate, key


def _pem(pair):
    (certificate, key), pem = pair, serialization.Encoding.PEM
    form = serialization.PrivateFormat.PKCS8
    return certificate.public_bytes(pem), key.private_bytes(pem, form, serialization.NoEncryption())
