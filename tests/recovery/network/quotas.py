"""Real quotas on a real broker, for one client id."""

from contextlib import closing

from kafka import KafkaAdminClient
from kafka.protocol.admin import AlterClientQuotasRequest


def set_quotas(servers, client_id, fetch_bytes_per_s=None, produce_bytes_per_s=None):
    """None lifts a quota. Neither client library has a method for this request."""
    entry = AlterClientQuotasRequest.EntryData
    rates = {"consumer_byte_rate": fetch_bytes_per_s, "producer_byte_rate": produce_bytes_per_s}
    changes = [
        entry.OpData(key=key, value=float(rate or 0), remove=rate is None)
        for key, rate in rates.items()
    ]
    entity = entry.EntityData(entity_type="client-id", entity_name=client_id)
    request = AlterClientQuotasRequest(
        entries=[entry(entity=[entity], ops=changes)], validate_only=False
    )

    async def send():
        return await admin._manager.send(request)

    with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
        [answer] = admin._manager.run(send).entries
    assert answer.error_code == 0, answer
