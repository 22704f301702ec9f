import unittest
from datetime import UTC, datetime

from policy import StartOfDay
from tidemark.policy.v1 import policy_pb2 as pb


class StartOfDayTest(unittest.TestCase):
    def test_midnight_is_local(self) -> None:
        policy = StartOfDay()
        policy.configure(pb.ConfigureRequest(options_json='{"zone": "Asia/Shanghai"}'))
        facts = pb.ResolveStartRequest(queues=[pb.Queue(id=0, max=9), pb.Queue(id=1, min=2, max=9, newer=True)])
        facts.anchor.FromDatetime(datetime(2026, 1, 31, 17, 30, tzinfo=UTC))  # 01:30 the next day in Shanghai
        old, newer = policy.resolve_start(facts).starts
        self.assertEqual(old.time.ToDatetime(UTC), datetime(2026, 1, 31, 16, tzinfo=UTC))
        self.assertEqual((newer.WhichOneof("answer"), newer.offset), ("offset", 2))

    def test_bad_options_are_rejected(self) -> None:
        for options in ['{"zone": "Mars/Olympus"}', '{"zone": 8}', '{"zone": ""}', '{"zome": "UTC"}']:
            with self.subTest(options):
                response = StartOfDay().configure(pb.ConfigureRequest(options_json=options))
                self.assertEqual(response.WhichOneof("result"), "rejected")
