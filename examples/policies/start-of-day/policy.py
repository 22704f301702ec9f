"""An example Tidemark policy: a new group starts at midnight of the day it first subscribed."""

import json
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import plugin
from tidemark.policy.v1 import policy_pb2 as pb


class StartOfDay:
    """Offers only ResolveStart, so the bundled maxoffset policy answers the other calls."""

    def __init__(self) -> None:
        self.zone: tzinfo = UTC

    def describe(self, _: pb.DescribeRequest) -> pb.DescribeResponse:
        return pb.DescribeResponse(name="start-of-day", version="1.0.0")

    def configure(self, request: pb.ConfigureRequest) -> pb.ConfigureResponse:
        for key, value in json.loads(request.options_json).items():
            if key.lower() != "zone":
                return pb.ConfigureResponse(rejected=f'unknown option {key!r}; there is only "zone"')
            try:
                self.zone = ZoneInfo(value)
            except (KeyError, OSError, TypeError, ValueError):
                return pb.ConfigureResponse(rejected=f'{value!r} is not a time zone, such as "Asia/Shanghai"')
        return pb.ConfigureResponse(accepted=pb.Offers(resolve_start=True))

    def resolve_start(self, facts: pb.ResolveStartRequest) -> pb.ResolveStartResponse:
        midnight = facts.anchor.ToDatetime(self.zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        response = pb.ResolveStartResponse()
        for queue in facts.queues:
            start = response.starts.add(queue=queue.id)
            if facts.retry or queue.newer:
                start.offset = queue.min
                start.reason = "every message in this queue is meant for the group, so it is read from its beginning"
            else:
                start.time.FromDatetime(midnight)
                start.reason = f"a new group starts at midnight of the day it first subscribed, {midnight.isoformat()}"
        return response


def main() -> None:
    policy = StartOfDay()
    plugin.serve(
        {
            "tidemark.policy.v1.PluginService": {
                "Describe": plugin.method(pb.DescribeRequest, policy.describe),
                "Configure": plugin.method(pb.ConfigureRequest, policy.configure),
            },
            "tidemark.policy.v1.OffsetService": {
                "ResolveStart": plugin.method(pb.ResolveStartRequest, policy.resolve_start),
            },
        }
    )


if __name__ == "__main__":
    main()
