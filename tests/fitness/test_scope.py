import shutil

import pytest

from tests.fitness.workshop import CORE, KEY, opinion


def test_new_files_join_the_scope_and_ignored_or_excluded_ones_never_do(shop):
    shop.write("app/deep/new é.py", "uncommitted = True\n")
    shop.write("app/local_keys.py", "ignored = True\n")
    shop.write("app/vendored/lib.py", "excluded = True\n")
    shop.write("other.py", "outside = True\n")
    shop.edit_rubric("  - design.md", '  - design.md\n  - "!app/vendored/**"')
    shop.answers(opinion(cites=[("other.py", "outside = True")]))
    result = shop.review()
    assert (result.files, result.outcome) == (3, "needs a person")
    assert "app/deep/new é.py ===\nuncommitted = True" in shop.sent
    assert not any(f"{word} = True" in shop.sent for word in ("ignored", "excluded", "outside"))


def test_recent_changes_are_shown_but_a_removed_line_is_not_evidence(shop):
    shop.write("design.md", "The core may fetch.\n")
    shop.commit("Let the core fetch")
    shop.write("app/core.py", CORE + "import socket\n")
    shop.answers(opinion(cites=[("design.md", "The core decides, and does no I/O.")]))
    assert shop.review().outcome == "needs a person"
    for part in ("Let the core fetch", "\n-The core decides", "\n+import socket"):
        assert part in shop.sent

    shop.review("--since", "HEAD")
    assert "\n+import socket" in shop.sent
    assert "\n-The core decides" not in shop.sent


def test_a_deleted_file_shows_as_a_change(shop):
    shop.write("app/old.py", "retired = True\n")
    shop.commit("Add a module")
    (shop.root / "app/old.py").unlink()
    assert shop.review("--since", "HEAD").files == 2
    assert "D\tapp/old.py" in shop.sent


def test_the_input_digest_changes_only_with_the_input(shop):
    first = shop.review().input_digest
    shop.write("other.py", "outside = True\n")
    shop.commit("Work elsewhere")
    assert shop.review().input_digest == first
    shop.write("app/core.py", CORE + "# more\n")
    assert shop.review().input_digest != first


def test_a_scope_too_large_is_reported_and_nothing_is_sent(shop):
    shop.write("app/big.py", "x = 1\n" * 5000 + "last_line = True\n")
    result = shop.review("--context", "8000", "--block")
    assert (result.outcome, shop.done.exit_code, shop.model.requests) == ("not run", 2, [])
    assert "the limit is 8,000" in result.reasons[0]
    assert "largest parts are app/big.py" in result.reasons[0]

    assert shop.review("--context", str(result.tokens)).outcome == "passed"
    assert "last_line = True" in shop.sent


def test_secrets_are_not_sent_and_the_line_can_still_be_quoted(shop):
    shop.write("app/db.py", f'URL = "postgresql://app:hunter22@db/x"\nKEY = "{KEY}"\n')
    shop.answers(opinion(cites=[("app/db.py", "postgresql://app:[redacted]@db/x")]))
    assert shop.review().outcome == "passed"
    assert "hunter22" not in shop.sent
    assert KEY not in shop.sent


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda root: (root / "design.md").unlink(), "design.md matches no file"),
        (lambda root: (root / "app/b.py").write_bytes(b"\xff\xfe"), "app/b.py is not UTF-8"),
        (lambda root: (root / "app/b.py").symlink_to(root / ".git/config"), "app/b.py is a link"),
    ],
)
def test_a_scope_that_cannot_be_read_whole_is_not_run(shop, spoil, reason):
    spoil(shop.root)
    result = shop.review()
    assert (result.outcome, shop.model.requests) == ("not run", [])
    assert reason in result.reasons[0]


def test_it_needs_a_repository_but_no_commit(shop, monkeypatch):
    assert "'nowhere' is not a commit" in shop.fitness("run", "layers.yml", "--since", "nowhere").output
    shutil.rmtree(shop.root / ".git")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(shop.root.parent))
    done = shop.fitness("run", "layers.yml")
    assert done.exit_code == 2
    assert "git rev-parse failed" in done.output
    shop.git("init")
    assert shop.review().outcome == "passed"
