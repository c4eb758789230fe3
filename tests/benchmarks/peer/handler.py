"""What a shop would write in place of paidonce's webhook: verify, record once, queue.

It is given every fair advantage. It serves one account, imports only that channel's library,
and writes no log or metric.
"""

import base64
import json
import os
import tomllib
from collections.abc import Callable
from typing import Any

import boto3
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)
from aws_lambda_powertools.utilities.typing import LambdaContext

Json = dict[str, Any]
Reader = Callable[[dict[str, str], bytes], Json]


def wechat(account: Json) -> Reader:
    from wechatpayv3.core import Core

    key_id, key = next(it for it in account["verify_keys"].items() if it[0].startswith("PUB_"))
    core = Core(
        account["mch_id"],
        None,
        None,
        account["api_v3_key"],
        # It would fetch an unknown serial's certificate from WeChat Pay. Nothing listens here.
        proxy={"https": "http://127.0.0.1:9"},
        public_key=key,
        public_key_id=key_id,
    )

    def read(headers: dict[str, str], body: bytes) -> Json:
        paid = core.callback(headers, body)["resource"]
        return {"id": paid["transaction_id"], "order": paid["out_trade_no"], "notice": paid}

    return read


def alipay(account: Json) -> Reader:
    from urllib.parse import parse_qsl

    from alipay import AliPay

    key = f"-----BEGIN PUBLIC KEY-----\n{account['verify_keys'][0]}\n-----END PUBLIC KEY-----"
    # It insists on a private key, which verifying does not use.
    client = AliPay(account["app_id"], app_private_key_string=key, alipay_public_key_string=key)

    def read(_: dict[str, str], body: bytes) -> Json:
        paid = dict(parse_qsl(body.decode()))
        if not client.verify(paid, paid.pop("sign")):
            raise ValueError("the signature is wrong")
        return {"id": paid["trade_no"], "order": paid["out_trade_no"], "notice": paid}

    return read


def stripe(account: Json) -> Reader:
    from stripe import Webhook

    def read(headers: dict[str, str], body: bytes) -> Json:
        secret = account["webhook_secrets"][0]
        event = Webhook.construct_event(body, headers["stripe-signature"], secret)
        paid = event["data"]["object"]
        return {"id": event["id"], "order": paid["metadata"]["order_id"], "notice": body.decode()}

    return read


def paypal(account: Json) -> Reader:
    """PayPal's library cannot verify a notice without a call, so this does as its manual says."""
    import functools
    import urllib.request
    import zlib

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    @functools.cache
    def key_at(url: str) -> rsa.RSAPublicKey:
        if not url.startswith(account["api_url"] + "/"):
            raise ValueError("the certificate is not PayPal's")
        with urllib.request.urlopen(url) as response:
            key = x509.load_pem_x509_certificate(response.read()).public_key()
        if not isinstance(key, rsa.RSAPublicKey):
            raise TypeError("the certificate's key is not RSA")
        return key

    def read(headers: dict[str, str], body: bytes) -> Json:
        id_, time, signature = (
            headers[f"paypal-transmission-{it}"] for it in ("id", "time", "sig")
        )
        signed = f"{id_}|{time}|{account['webhook_id']}|{zlib.crc32(body)}".encode()
        key = key_at(headers["paypal-cert-url"])
        key.verify(base64.b64decode(signature), signed, padding.PKCS1v15(), hashes.SHA256())
        event = json.loads(body)
        return {"id": event["id"], "order": event["resource"]["id"], "notice": event}

    return read


secret = boto3.client("secretsmanager").get_secret_value(
    SecretId=os.environ["PAIDONCE_CONFIG_SECRET"]
)
account = tomllib.loads(secret["SecretString"])["accounts"][os.environ["CHANNEL_ACCOUNT"]]
channels = {"wechat": wechat, "alipay": alipay, "stripe": stripe, "paypal": paypal}
read = channels[account["channel"]](account)
queues = boto3.client("sqs")
once = IdempotencyConfig(event_key_jmespath="id")
table = DynamoDBPersistenceLayer(
    os.environ["PAIDONCE_TABLE"],
    key_attr="pk",
    sort_key_attr="sk",
    boto3_client=boto3.client("dynamodb"),
)


@idempotent_function(data_keyword_argument="payment", config=once, persistence_store=table)
def enqueue(payment: Json) -> None:
    queues.send_message(
        QueueUrl=os.environ["PAIDONCE_NOTICE_QUEUE_URL"],
        MessageBody=json.dumps(payment),
        MessageGroupId=payment["order"],
        MessageDeduplicationId=payment["id"],
    )


def handle(event: Json, context: LambdaContext) -> Json:
    once.register_lambda_context(context)
    enqueue(payment=read(event["headers"], base64.b64decode(event["body"])))
    return {"statusCode": 200, "body": "success"}
