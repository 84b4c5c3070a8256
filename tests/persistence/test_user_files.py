"""Files that people write, as they really save them."""

import json

import pytest
from agent_board.domain.errors import Refusal
from agent_board.persistence.settings import load_settings
from agent_board.pi.agents import load_agents
from agent_board.ui.keys import keymap_with
from agent_board.workspace.making.local_files import included_files
from support.rig import NEWEST_PI, TOOLS
from support.scratch_repository import Repository

AGENT = "---\nname: poet\ndescription: Rhymes\ntools: read, grep\nthinking: off\n---\nBe brief.\n\n---\nAnd kind.\n"


def agents_in(folder, **files):
    (folder / "agents").mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / "agents" / f"{name}.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_agents(folder, str(folder))


@pytest.mark.parametrize(
    "text",
    [
        AGENT,
        "\ufeff" + AGENT.replace("\n", "\r\n"),
        "\n" + AGENT.replace("---\nname", "--- \nname").rstrip(),
        AGENT.replace("read, grep", "[read, grep]"),
        AGENT.replace("read, grep", "Read, Grep"),
        AGENT.replace(": ", ":\xa0"),
        AGENT.replace("read, grep", "\n  - read\n  - grep"),
        AGENT.replace("read, grep", '"read,grep,"'),
    ],
)
def test_an_agent_reads_the_same_however_it_was_saved(tmp_path, text):
    agent = agents_in(tmp_path, file=text).agents["poet"]
    assert (agent.description, agent.tools, agent.thinking) == ("Rhymes", ("read", "grep"), "off")
    assert agent.instructions == "Be brief.\n\n---\nAnd kind."


def test_a_broken_agent_is_named_and_the_rest_load(tmp_path):
    catalogue = agents_in(
        tmp_path, good=AGENT, bare="No front matter", yaml="---\nname: [\n---\n", wide=AGENT.encode("utf-16")
    )
    assert "poet" in catalogue.agents
    assert [problem.split()[0] for problem in catalogue.problems] == [
        f"{tmp_path}/agents/{n}.md" for n in ("bare", "wide", "yaml")
    ]


def test_pis_own_examples_load_and_later_sources_win(tmp_path):
    examples = (
        TOOLS
        / f"pi-{NEWEST_PI}/node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent/agents"
    )
    web = {
        "defaultProvider": "p",
        "defaultModel": "m",
        "appendPromptUseDefault": False,
        "appendPromptTemplate": "More",
    }
    unused = {"systemPromptUseDefault": True, "systemPromptTemplate": "Unused"}
    (tmp_path / "agents.json").write_text(
        json.dumps({"agents": {"code": web | unused, "scout": web, "bad": 3}})
    )
    catalogue = agents_in(tmp_path, **{path.stem: path.read_text() for path in examples.glob("*.md")})
    code, scout = catalogue.agents["code"], catalogue.agents["scout"]
    assert (code.model, code.instructions, code.system_prompt) == ("p/m", "More", None)
    assert (scout.model, scout.tools[-1], len(catalogue.agents), len(catalogue.problems)) == (
        "claude-haiku-4-5",
        "bash",
        8,
        1,
    )


def test_settings_saved_on_windows_read_the_same(tmp_path):
    (tmp_path / "config.toml").write_bytes(b'\xef\xbb\xbfmax_running = 3\r\n[keys]\r\npeek = "p"\r\n')
    settings = load_settings(tmp_path)
    assert (settings.max_running, settings.keys) == (3, {"peek": ("p",)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_running = true", "whole number"),
        ("stall_seconds = nan", "above 0"),
        ("check_seconds = -1", "0 for no limit"),
        ('isolation = "never"', '"auto" or "always"'),
        ("max_running 3", "line 1"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        ("[keys]\npeek = 3", "a key or a list"),
        ('[keys]\npeek = "hyper+p"', "is no key"),
        ('[keys]\npeek = "p"\npin = "p"', "both"),
    ],
)
def test_a_wrong_setting_names_its_file_and_its_cause(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Refusal, match=f"config.toml.*{cause}"):
        keymap_with(load_settings(tmp_path).keys)


def test_bad_yaml_is_named_by_its_line_in_the_file(tmp_path):
    (problem,) = agents_in(tmp_path, colon="\n---\nname: a\nmodel: this: or that\n---\n").problems
    assert "line 4 " in problem
    assert "quotes" in problem


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_worktreeinclude_is_read_with_any_line_ending(tmp_path, end):
    repository = Repository.create(tmp_path / "repo", {".gitignore": "*.env\n"})
    lines = ["\ufeff# Secrets", "*.env ", "", "!prod.env", ""]
    repository.write({".worktreeinclude": end.join(lines), "a.env": "a", "prod.env": "b"})
    assert list(map(str, included_files(repository.git))) == ["a.env"]
