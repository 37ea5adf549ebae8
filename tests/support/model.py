"""A stand-in for an OpenAI-compatible endpoint."""

import json

from tests.support.servers import LoopbackServer, answer


def completion(content, finish_reason="stop"):
    text = content if isinstance(content, str) else json.dumps(content)
    return answer(200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]})


class FakeModel(LoopbackServer):
    """Set `respond` to a completion."""

    @property
    def asked(self):
        return [json.loads(seen.body) for seen in self.requests]
