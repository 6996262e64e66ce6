"""Copies JetStream's streams out as JSON, and back in through its API, on any nats-server."""

from base64 import b64decode

NO_SUCH_MESSAGE = 10037


def checked(answer):
    assert "error" not in answer, answer
    return answer


def dump_stream(nats, name):
    info = checked(nats.ask(f"STREAM.INFO.{name}"))
    messages = []
    for sequence in range(1, info["state"]["last_seq"] + 1):
        answer = nats.ask(f"STREAM.MSG.GET.{name}", {"seq": sequence})
        if answer.get("error", {}).get("err_code") != NO_SUCH_MESSAGE:
            messages.append(checked(answer)["message"])
    return {"config": info["config"], "messages": messages}


def dump(nats):
    return [dump_stream(nats, name) for name in nats.ask("STREAM.NAMES")["streams"]]


def restore(nats, streams):
    """Each message gets its former sequence: those that were deleted are stored and deleted."""
    for stream in streams:
        name, last = stream["config"]["name"], 0
        checked(nats.ask(f"STREAM.CREATE.{name}", stream["config"]))
        for message in stream["messages"]:
            for sequence in range(last + 1, message["seq"]):
                checked(nats.request(message["subject"], b"deleted"))
                checked(nats.ask(f"STREAM.MSG.DELETE.{name}", {"seq": sequence, "no_erase": True}))
            data, headers = (b64decode(message.get(part, "")) for part in ("data", "hdrs"))
            last = checked(nats.request(message["subject"], data, headers))["seq"]
            assert last == message["seq"]
