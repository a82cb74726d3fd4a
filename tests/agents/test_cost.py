import pytest

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.events import ModelAnswered
from ues.agents.receipt import Receipt
from ues.agents.scripted.server import ScriptedModel
from ues.agents.transcript import Transcript
from ues.errors import InputError
from ues.models.endpoint_usage import Usage
from ues.models.prices import Cost, Prices, Pricing
from ues.settings import Project

LISTED = Pricing(Prices())
OWN = Pricing(Prices.model_validate({"mine": {"input": 2, "output": 10, "cached_input": 0.5}}))
SONNET = "claude-sonnet-4-5"
USAGE = Usage(1000, 100)


@pytest.mark.parametrize(
    "model", [SONNET, f"anthropic:{SONNET}", f"anthropic/{SONNET}#high", f"{SONNET}-20250929"]
)
def test_a_listed_model_is_priced_under_each_of_its_names(model):
    # $3 for input, $0.30 and $3.75 to read and write the cache, and $15 for output.
    cost = LISTED.cost(model, Usage(3000, 100, 1000, 1000))
    assert (cost.usd, cost.source) == (pytest.approx(0.00855), "price-list")


@pytest.mark.parametrize("model", ["m", "gpt-99", "deepseek-r1:8b", "lmstudio/gpt-4o", None])
def test_an_unknown_or_local_model_has_no_cost(model):
    assert LISTED.cost(model, USAGE) is None


def test_the_users_prices_are_read_from_the_settings(tmp_path):
    (tmp_path / "ues.toml").write_text('[prices]\n"qwen3:8b" = {input = 0, output = 0}')
    assert Pricing.of(Project(tmp_path)).cost("qwen3:8b", USAGE) == Cost(0, "settings")
    assert OWN.cost("acme/mine", Usage(1000, 100, 400)) == Cost(0.0024, "settings")
    (tmp_path / "ues.toml").write_text("[prices]\nm = {input = -1, output = 0}")
    with pytest.raises(InputError, match=r"prices\.m\.input"):
        Pricing.of(Project(tmp_path))


def cost_of(pricing, model, *requests, **told):
    transcript = Transcript(pricing=pricing, model=model)
    for number, usage in enumerate(requests):
        transcript.add(ModelAnswered(str(number), usage))
    vars(transcript).update(told, finished=True)
    receipt = transcript.receipt(source="live", agent="a", output_digest="")
    assert Receipt.verified(receipt.model_dump(mode="json")) == receipt
    return receipt.cost_usd, receipt.cost_source


def test_the_users_price_outranks_the_clients_and_that_the_list():
    assert cost_of(OWN, "mine", USAGE, cost_usd=7.0) == (0.003, "settings")
    assert cost_of(OWN, SONNET, USAGE, cost_usd=7.0) == (7, "client")
    assert cost_of(OWN, "sonnet", USAGE, model_id=SONNET) == (0.0045, "price-list")
    assert cost_of(OWN, "other", USAGE) == cost_of(OWN, "mine", None) == (None, None)


def test_each_model_of_a_run_has_its_own_price():
    def run(other):
        shares = {SONNET: USAGE, other: USAGE}
        return cost_of(OWN, None, totals=USAGE.plus(USAGE), totals_by_model=shares)

    assert (run("mine"), run("other")) == ((0.0075, "settings"), (None, None))


def test_many_short_requests_do_not_get_the_rate_of_a_long_one():
    short = Usage(50_000, 0)
    assert cost_of(LISTED, SONNET, *[short] * 8)[0] == 1.2
    assert cost_of(LISTED, SONNET, totals=Usage(400_000, 0))[0] == 1.2


@pytest.mark.parametrize("real_client", ["codex"], indirect=True)
def test_codex_on_a_newest_model_calls_tools_and_has_a_cost(real_client, workspace):
    tokens = {"input": 1000, "output": 100}
    steps = [{"write": "a.txt", "content": "hi", "think": "Write."}, {"say": "Done."}]
    with ScriptedModel([{**step, "usage": tokens} for step in steps]) as server:
        profile = real_client.profile(server.url).model_copy(update={"model": "gpt-6.3-astra"})
        receipt = ClientAgent(profile).run(RunRequest(prompt="Go", workspace=workspace)).receipt
    assert (receipt.error, (workspace / "a.txt").read_text()) == (None, "hi")
    assert "exec" in server.requests[0].tools
    assert receipt.cost_usd == pytest.approx(2 * LISTED.cost("gpt-6.3-astra", USAGE).usd)
