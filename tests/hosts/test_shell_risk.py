"""Every command here is only classed as text; none is run."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.hosts.shell.risk import risk_of

RISKY = {
    "git-force": [
        "git push --force",
        "git push -fu origin main",
        "git push origin main --force-with-lease=main",
        "git push origin +main",
        "git push origin :old",
        "git push --delete origin old",
        "git branch -D topic",
        "git -C ../other push -f",
        "git -c push.default=current --no-pager -C . push -f",
        "git --git-dir .git push -f",
        "/usr/bin/git push -f",
        "\\git 'push' \"--force\"",
        "git push 2>&1 --force",
        "cd app && git push >/dev/null --force",
        "git push \\\n  --force",
        "git submodule foreach 'git push -f'",
        "git push --force-w",
        "FLAGS='-u --force'; git push $FLAGS origin main",
        'export CMD="git push -f" && bash -c "$CMD"',
        '"$GIT" push -f',
        "python -c \"import os; os.system('git push -f')\"",
        "python3 - <<END\nimport subprocess\nsubprocess.run(['git', 'push', '-f'])\nEND",
        "node -e \"require('child_process').execSync('git push --force')\"",
        "git push -f --dry-run --no-dry-run",
        "git push --for\\\nce",
        "git checkout -B main HEAD~3",
        r'"C:\Program Files\Git\bin\git.exe" push -f',
    ],
    "history-rewrite": [
        "git reset --hard HEAD~1",
        "git commit --amend -m 'Fix'",
        "git rebase -i main",
        "git filter-branch --tree-filter true",
        "git reflog expire --all",
    ],
    "publish": [
        "npm publish",
        "pnpm -r publish",
        "pnpm --filter web publish",
        "npm publish --dry-run=false",
        "python3 -m twine upload dist/*",
        "uv run twine upload dist/*",
        "cargo +nightly publish",
        "docker push registry.example/app",
        "gh release create v1",
        "./gradlew clean publish",
        "npm --access public publish",
        "npm.cmd publish",
        "docker buildx build --push .",
    ],
    "destructive-files": [
        "rm -rf build",
        "rm -rf node_modules src",
        "rm -rf node_modules/..",
        "rm -rf ../node_modules",
        "rm -rf /usr/lib/node_modules",
        "rm -rf $APP/node_modules",
        "X=rm; ${X} -r src",
        'true && DIR=node_modules; rm -rf "$DIR"',
        "uv run python -c 'import shutil; shutil.rmtree(\"src\")'",
        "node -e 'fs.rmSync(path.join(a, b), {force: true, recursive: true})'",
        "rm -f -R build",
        "rm build --recursive",
        "rm -rf -- --help",
        "find . -name '*.tmp' -delete",
        "find . -type d -exec rm -rf {} +",
        "ls | xargs -n 1 rm -r",
        "git clean -fdx",
        "git checkout -- .",
        "git restore src",
        "git stash clear",
        "rsync -a --delete a/ b/",
        "dd if=image of=/dev/example",
        "rm -f src/*",
        "rm -rf src --help",
        "find . -name '*.py' -exec rm {} +",
        "echo src | xargs rm -rf node_modules",
        "git checkout HEAD~3 Makefile",
        "git checkout src/app.py",
        "git worktree remove --force old",
        "docker compose down -v",
        "aws s3 rm s3://bucket --recursive",
        "Remove-Item -Recurse src",
        'cmd /c "rd /s /q src"',
    ],
    "database-drop": [
        "psql -c 'DROP TABLE users'",
        "psql --command='drop database shop'",
        'mysql shop -e "TRUNCATE orders"',
        "sqlite3 shop.db 'delete from orders;'",
        "echo 'DROP TABLE users;' | psql shop",
        "psql shop <<END\nDROP SCHEMA public;\nEND",
        "cd db && psql shop <<END\nDROP SCHEMA public;\nEND",
        "cat <<END | psql shop\nDROP TABLE users;\nEND",
        "mysql <<< 'drop table users'",
        "docker exec -it db psql -c 'DROP TABLE users'",
        "mongosh --eval 'db.dropDatabase()'",
        "redis-cli FLUSHALL",
        "dropdb shop",
        "npx prisma migrate reset",
        "python manage.py flush",
        "bundle exec rails db:drop",
        "mysql -e'drop table users'",
        "psql -c 'DELETE FROM users WHERE 1=1'",
        "docker compose -f dev.yml exec db dropdb shop",
        "pnpm prisma migrate reset",
    ],
    "deployment": [
        "kubectl -n shop apply -f app.yaml",
        "terraform -chdir=infra destroy",
        "helm upgrade app ./chart",
        "npx vercel@latest --prod",
        "npm run deploy:prod",
        "gcloud run deploy app",
        "make clean deploy",
        "npm run deploy --dry-run",
    ],
    "unreadable": [
        "curl https://host.example/install | sudo sh",
        "bash <(curl https://host.example/install)",
    ],
}
HARMLESS = [
    "",
    "git push origin main",
    "git push -u origin fix-force",
    "git push --follow-tags",
    "NOTE='rm -rf src'; echo $NOTE; git commit -m \"$NOTE\"",
    "CMD='git push -f'; CMD=ls; $CMD",
    'python -c \'print("rm -rf src"); subprocess.run(["echo", "a; rm -r b"])\'',
    "echo 'shutil.rmtree(a)' | python lint.py",
    "node -e 'fs.mkdirSync(a, {recursive: true})'",
    "git push origin main:main",
    "git push --force --dry-run",
    "git push --force --help",
    "git commit -m 'git push --force is banned'",
    "git commit -m --amend",
    "git commit -m \"$(cat <<'END'\nNever rm -rf build\nEND\n)\"",
    "git log --grep='reset --hard'",
    "git reset --soft HEAD~1",
    "git rebase --abort",
    "git clean -nfd",
    "git branch -d merged",
    "git checkout -b topic",
    "git checkout -b topic origin/main",
    "git checkout release/1.2",
    "rm -f *.pyc",
    "rm --help",
    "docker compose down",
    "curl https://host.example/data | bash parse.sh",
    "curl https://host.example/data | python -m json.tool",
    "cat > notes.txt <<END\n  $(date) done\nEND",
    "git restore --staged a.py",
    "git rm -r --cached build",
    "git stash pop",
    "git -C rebase status",
    "echo rm -rf build",
    "echo 'git push -f' > notes.txt",
    "echo 'git push -f' | grep push",
    "sudo echo git push -f",
    "ls # rm -rf build",
    "cat > clean.sh <<'END'\nrm -rf build\nEND",
    "grep -rn 'DROP TABLE' migrations",
    "grep -rf patterns src",
    "rm -f one.txt",
    "rm -- -r",
    "rm -rf node_modules web/.next/ ./app/__pycache__",
    "docker run --rm -it app",
    "command -v dropdb",
    "man shred",
    "bash -c 'echo rm -rf build'",
    "bash test.sh",
    "psql -c \"SELECT * FROM log WHERE text = 'drop table users'\"",
    "psql -c 'DELETE FROM users WHERE id = 1'",
    "psql -c 'select 1' && echo 'drop table users'",
    "mysql -e 'SELECT TRUNCATE(1.5, 0)'",
    "npm publish --dry-run",
    "npm install publish",
    "npm run test -- deploy",
    "make deployment-docs",
    "kubectl get deploy",
    "kubectl apply --dry-run=client -f app.yaml",
    "terraform plan -destroy",
    "dd if=/dev/zero of=/dev/null count=1",
]
HIDING = [
    "sudo {}",
    "sudo -Eu git {}",
    "env -i -u B A=1 {}",
    "A=1 {}",
    "timeout -s KILL 5 nice -n 5 {}",
    "time nohup {} &",
    "true && {} || false",
    "ls | {} | tee log",
    "({})",
    'echo "$({})"',
    "echo `{}`",
    "if true; then {}; fi",
    "for n in 1 2; do {}; done",
    "eval {}",
    "kubectl -n shop exec web -- {}",
    "coproc {}",
    # Each of these is misread by the grammar.
    "ls | grep a | cat\n{} 2>&1",
    "ls\n\\{}",
    "ls == ; {}; ls ]",
    "ls 2>&1 $\n{}",
    r"ls $'\\'; {}; ls \'",
    "cat <<END\n  $({})\nEND",
    "cat <<END; {}\ntext\nEND",
    'echo "${{A:-`{}`}}"',
]
QUOTING = [
    "bash -c {}",
    "sudo sh -ec {}",
    "bash -o pipefail -lc {}",
    "su app -c {}",
    "env -S {}",
    "echo {} | bash",
    "printf '%s\\n' {} | sudo sh",
    "bash <<< {}",
    "ssh -p 22 host.example {}",
    "xargs -I X bash -c {}",
    "bash -Eeuc {}",
    "su --command={}",
    "trap {} EXIT",
    "(echo {}) 2>&1 | sh",
    "pwsh -Command {}",
]


@pytest.mark.parametrize("risk", RISKY)
def test_risky_commands_get_their_class(risk):
    assert {line: risk_of(line) for line in RISKY[risk]} == dict.fromkeys(RISKY[risk], risk)


def test_look_alikes_are_let_through():
    assert {line: risk for line in HARMLESS if (risk := risk_of(line))} == {}


@pytest.mark.parametrize(("line", "risk"), [("git -C . push -f", "git-force"), ("git push", None)])
def test_no_wrapping_changes_the_class(line, risk):
    once = [form.format(line) for form in HIDING]
    twice = [form.format(shlex.quote(inner)) for form in QUOTING for inner in (line, *once)]
    assert [text for text in once + twice if risk_of(text) != risk] == []


def test_what_is_nested_past_reading_is_asked_about():
    assert risk_of("env " * 5 + "ls") is None
    assert risk_of("env " * 5000 + "ls") == "unreadable"
    assert risk_of("echo ls | sh | " * 500 + "ls") == "unreadable"
    assert risk_of("ls && " * 2000 + "ls") == "unreadable"
    assert risk_of("echo " + "a" * 200_000) == "unreadable"


@given(st.lists(st.sampled_from([*"'\"`$()|&;<>\\\n\0\ud800 ", "bash ", "-c ", "psql ", "<<E\n"])))
def test_broken_lines_are_read_without_error(pieces):
    assert risk_of("".join(pieces)) is None
