"""Serving single requests from a web handler. Any WSGI server can run `application`."""

import json
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl

import pandas as pd

import agents
import bandit_gym

# In production, `bandit-gym fit` creates this file once, and every worker opens the same path.
agent_path = Path(tempfile.mkdtemp(prefix="offers-"), "offers.agent")
table = pd.DataFrame({"device": ["phone", "laptop"] * 30, "offer": ["none", "coupon", "gift"] * 20})
table["spend"] = 20 + 3 * (table.offer == "gift") + table.index % 5
log = bandit_gym.read_log(table, action="offer", reward="spend", context=["device"])
agents.LinTS(log.observation_space, log.action_space, log.dataset).save(agent_path, log.schema)

session = bandit_gym.ServingSession(agent_path)


def application(environ, start_response):
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    decision = session.choose_arm({"device": query.get("device")}, holdout=0.1)
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({name: decision[name] for name in ("offer", "decision_id")}).encode()]


if __name__ == "__main__":
    request = {"QUERY_STRING": "device=phone"}
    responses = [json.loads(application(request, lambda *_: None)[0]) for _ in range(50)]
    print(responses[0])

    # A separate job collects the outcomes by id, and the workers pick up the updated agent.
    outcomes = pd.DataFrame(responses).assign(spend=22.0)
    print(session.record_rewards(outcomes).learned_count, "rewards learned")
