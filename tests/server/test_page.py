"""The web page, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.mcp_servers import eventually, write_config
from support.servers import CATALOGUE, serving
from toolrank.adapter.store import open_store

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script> zebra'
ODD_TOOLS = [
    {"name": "<b>bold</b>", "description": HOSTILE, "inputSchema": {"type": "object", "title": HOSTILE}},
    {"name": "bare", "description": "", "inputSchema": {"type": "object"}},
]
KEYS = {
    "mailroom": {"key": "mailroom-secret", "sources": ["mail"]},
    "boss": {"key": "boss-secret", "allow": ["search", "admin"]},
}
REFUND = "payments/create_refund"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs `chromium` on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that must see no script error, break no policy and ask no other server."""
    with browser.new_context() as context:
        page, errors, hosts = context.new_page(), [], set()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: re.search("Policy|Trusted", line.text) and errors.append(line.text))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
        assert (errors, len(hosts), page.title()) == ([], 1, "toolrank")


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """`toolrank ui`, with no store and no keys."""
    folder = tmp_path_factory.mktemp("ui")
    (odd := folder / "odd.json").write_text(json.dumps(ODD_TOOLS))
    config = write_config(folder, broken={"command": str(folder / "missing")})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLRANK_CACHE_DIR", str(folder / "cache"))
        with serving("--from", CATALOGUE, "--from", odd, "--from", config, subcommand="ui") as served:
            eventually(lambda: served.get("/ui/sources").json()[0]["state"] == "down", 60)
            yield served


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """`toolrank serve`, with keys, a store and a record."""
    folder = tmp_path_factory.mktemp("team")
    (keys := folder / "keys.json").write_text(json.dumps(KEYS))
    open_store(folder / "store", create=True).close()
    options = ["--from", CATALOGUE, "--store", folder / "store", "--keys", keys, "--learn"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLRANK_RECORD", "text")
        with serving(*options, key="owner-secret") as served:
            yield served


def hits(page):
    return page.get_by_role("list", name="Hits").get_by_role("listitem")


def ask_why_not(page, request, tool):
    page.get_by_label("Request", exact=True).fill(request)
    page.get_by_label("Tool you expected").fill(tool)
    page.keyboard.press("Enter")


def sign_in(page, server, key, tab="try"):
    page.goto(f"{server.url}/#{tab}")
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")


def test_the_page_alone_says_where_the_api_is(ui):
    assert "run `toolrank serve`" in ui.get("/v1/tools").json()["detail"]


def test_hits_appear_as_you_type_with_reasons_and_savings(page, ui):
    page.goto(ui.url)
    expect(page.get_by_text("Type a request")).to_be_visible()
    page.keyboard.type("refund a payment")
    expect(hits(page).filter(has_text=REFUND)).to_contain_text(re.compile("words: .*payment"))
    expect(page.get_by_role("region", name="Tokens saved")).to_contain_text(re.compile(r"9\d%"))


def test_why_not_then_teach_and_undo_by_keyboard_with_no_store(page, ui):
    page.goto(ui.url)
    ask_why_not(page, "email the quokka", "create_refund")
    panel = page.get_by_role("region", name="Why not")
    expect(panel).to_contain_text(re.compile("Nothing in it matches.*Ahead of it.*mail/.*What to do"))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(hits(page).first).to_contain_text(REFUND)
    expect(page.get_by_role("button", name="Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(panel).to_contain_text("Nothing in it matches")
    expect(hits(page).filter(has_text=REFUND)).to_have_count(0)


def test_tools_are_paged_and_filtered_with_schemas_health_and_findings(page, ui):
    page.goto(f"{ui.url}/#tools")
    expect(page.locator("details")).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile("^51.100 of"))
    expect(page.get_by_role("region", name="Sources")).to_contain_text(re.compile("broken.*down: "))
    page.get_by_role("button", name="No description").click()
    expect(page.locator("summary")).to_have_text([re.compile("bare.*No description")])
    page.get_by_role("button", name="No description").click()
    page.get_by_label("Filter tools").fill("PAYMENTS create_refund")
    expect(page.locator("summary").first).to_contain_text(REFUND)
    page.locator("summary").first.click()
    expect(page.locator("pre").first).to_contain_text('"properties"')


def test_hostile_text_stays_text(page, ui):
    assert "default-src 'none'" in page.goto(ui.url).headers["content-security-policy"]
    ask_why_not(page, HOSTILE, "bare")
    expect(hits(page).first).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Teach").click()
    expect(page.get_by_role("list", name="Taught")).to_contain_text(HOSTILE)
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("link", name="Tools").click()
    page.get_by_label("Filter tools").fill("zebra")
    page.locator("summary", has_text="<b>bold</b>").click()
    expect(page.locator(".prose")).to_have_text(HOSTILE)
    expect(page.locator("main img, main script, main b")).to_have_count(0)


def test_an_empty_record_says_how_to_start_one(page, ui):
    page.goto(f"{ui.url}/#activity")
    expect(page.get_by_role("main")).to_contain_text("TOOLRANK_RECORD=1")


def test_activity_fits_a_dark_phone_and_shows_an_admin_everyone(page, team):
    team.search(HOSTILE, "mailroom-secret")
    team.search("refund a payment")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    sign_in(page, team, "boss-secret", "activity")
    events = page.get_by_role("region", name="Recent events")
    for text in (HOSTILE, "key:mailroom", "key:default"):
        expect(events).to_contain_text(text)
    expect(page.get_by_role("img", name=re.compile("Traffic: Searches [1-9]"))).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 20, 22)")
    for tab, shown in (("Activity", ".events"), ("Tools", "summary"), ("Try", ".empty")):
        page.get_by_role("link", name=tab).click()
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_scoped_key_sees_only_its_own(page, team):
    team.search("refund a payment")
    team.search("send an email", "mailroom-secret")
    assert team.post("/v1/call", "mailroom-secret", name=REFUND).status_code == 404
    sign_in(page, team, "wrong")
    expect(page.get_by_text("That key is wrong")).to_be_visible()
    sign_in(page, team, "mailroom-secret")
    ask_why_not(page, "refund a payment by email", "create_refund")
    expect(page.get_by_text("No tool has those words")).to_be_visible()
    for tab in ("Try", "Tools", "Activity"):
        page.get_by_role("link", name=tab).click()
        expect(page.get_by_role("main")).to_contain_text("mail/")
        expect(page.get_by_role("main")).not_to_contain_text(re.compile("payments/|key:default"))
    for path in ("activity", "activity?caller=key:default", "sources", "tools", "tool?id=create_refun"):
        assert not re.search("payments|denied|store", team.get(f"/ui/{path}", "mailroom-secret").text)
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Key")).to_be_visible()


def test_only_an_admin_teaches_for_everyone(team):
    tool = team.search("send an email", "mailroom-secret")[0]
    lesson = {"query": "wombat", "tool": tool}
    for route in ("/ui/teach", "/ui/undo"):
        assert team.post(route, "mailroom-secret", **lesson, everyone=True).status_code == 403
    assert team.post("/ui/teach", "mailroom-secret", query="wombat", tool=REFUND).status_code == 422
    assert team.post("/ui/teach", "mailroom-secret", **lesson).json() == {"is_new": True}
    assert team.post("/ui/teach", "mailroom-secret", **lesson).json() == {"is_new": False}
    assert (team.search("wombat", "mailroom-secret"), team.search("wombat")) == ([tool], [])
    team.post("/ui/teach", "boss-secret", **lesson, everyone=True).raise_for_status()
    assert team.search("wombat") == [tool]
    team.post("/ui/undo", "boss-secret", **lesson, everyone=True).raise_for_status()
    assert (team.search("wombat", "mailroom-secret"), team.search("wombat")) == ([tool], [])


def test_trying_is_not_counted_as_use(team):
    before = team.get("/ui/activity").json()["events"], team.metric("toolrank_searches_total")
    assert team.post("/ui/try", query="refund a payment").json()["hits"]
    assert (team.get("/ui/activity").json()["events"], team.metric("toolrank_searches_total")) == before


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://elsewhere.test"}, {"Sec-Fetch-Site": "same-site"}, {"Content-Type": "text/plain"}],
)
def test_another_site_cannot_teach(ui, headers):
    reply = ui.http.post("/ui/teach", json={"query": "numbat", "tool": REFUND}, headers=headers)
    assert reply.status_code in (403, 415)
    assert ui.post("/ui/try", query="numbat").json()["hits"] == []


def test_ui_calls_no_tools(ui):
    assert {ui.post(path, name=REFUND).status_code for path in ("/v1/call", "/mcp")} == {404}


def test_an_admin_key_cannot_have_limits(cli, tmp_path):
    (keys := tmp_path / "keys.json").write_text(json.dumps({"boss": {**KEYS["boss"], "sources": ["mail"]}}))
    done = cli("serve", "--from", str(CATALOGUE), "--keys", str(keys))
    assert (done.code, "is an admin" in done.err) == (2, True)
