"""Classifies a task by its kind, size and risk, from English and Vietnamese words.

What a task is about is not decided here: skills declare their own subjects.
"""

from ues.models.requirements import WHOLE_REPOSITORY
from ues.models.wording import Topic, Vocabulary, Words

NON_TRIVIAL_LENGTH = 220
LONG_TEXT = 700
UNMATCHED = "unmatched"
"""The prompt is about code, and no skill fired for it."""

DEBUGGING = Topic(
    """fix+, hotfix+, bugfix+, bug+, buggy, diagnose+, troubleshoot+, crash+, debug+,
    fails, failing, broken, broke, regressed, flaky, hangs, traceback+, stack trace+, segfault+,
    deadlock+, root cause, throws,
    get+|got|see+|gives an|this error|exception, not work+, stopped working,
    doesn|don|didn|won|isn|aren t work+|start+|load+|build+|compile+, lỗi, sửa""",
    ambiguous="""error+, exception+, fail|failed|failure+, breaks, regression+,
    hang|hanging, freeze+, panic+, leak+, wrong, unexpected|unexpectedly, why, investigate+""",
)
SENSITIVE = Vocabulary(
    """auth, authn, authz, oauth, oauth2, oidc, sso, jwt+, rbac, authenticate+, authentication,
    authorize+, authorise+, authorization, authorisation, permission+, password+, login+,
    access control, security, vulnerability+, secret+, credential+, payment+, billing, refund+,
    stripe, paypal, database+, db, schema+, migration+, production, prod, deploy+, deployment+,
    public api+, breaking, xác thực, phân quyền, đăng nhập, bảo mật, thanh toán, cơ sở dữ liệu"""
)
"""One word is enough here: too much care costs less than too little."""
DECLARED_RISK = Vocabulary("risk high|critical, high|critical risk, rủi ro cao")
LONG_WORK = Topic(
    "resumable, large|big|long task|job|change, durable state, tiếp tục công việc",
    ambiguous="resume+, work|task+|job|plan, interrupted|unfinished",
)
MIGRATION = Vocabulary("migration+, migrate+")
PUBLIC_CONTRACT = Vocabulary(
    "api contract+, public api+|contract+, openapi, swagger, request|response schema+"
)
DATA_MIGRATION = Vocabulary(
    """data|database|db|schema|sql migration+, backfill+, migrate+ data|database+|rows|records,
    migrate+ the data|database+|schema+, di chuyển dữ liệu"""
)
_ACTIONS = {
    "debug": DEBUGGING,
    "implement": Topic(
        """implement+, add+, build+, create+, develop+, integrate+, write, change, update, upgrade,
        modify, migrate, port, convert, replace, remove, extend, set up, configure, optimize,
        optimise, improve, reduce, harden, secure, speed up, feature+, thêm, tạo, xây dựng,
        triển khai, cập nhật, tính năng"""
    ),
    "review": Topic("review+, audit+, critique+, rà soát, đánh giá, kiểm tra"),
    "investigate": Topic(
        "investigate+, analyze+, analyse+, profile, trace, find out why, điều tra, phân tích"
    ),
    "refactor": Topic(
        "refactor+, restructure+, rewrite, redesign+, clean up, cleanup, tái cấu trúc"
    ),
    "research": Topic(
        """deprecate+, release notes, version compatibility, compatible version+, tra cứu,
        current|latest|official|upstream doc+|documentation|api+|version+|release+, nghiên cứu,
        research which|whether|how|what|the""",
        ambiguous="research+, look up, latest|newest, alternative+|option+, mới nhất",
    ),
}
_VERIFYING = Vocabulary(
    "verify+, verification, prove, test+, coverage, benchmark+, kiểm thử, xác minh"
)
_RISKY = Vocabulary("sql, webhook+, contract+, dependency+, ci, rollback+, roll back")
_MANY_FILES = Vocabulary(
    """multi file|step|session, cross module|cutting, many|multiple|several files|modules|sessions,
    all modules|packages|services, refactor all|everything"""
)
_FAN_OUT = Vocabulary(
    "fan out, fanout, parallel|many|multiple agents|subagents, independent|parallel tasks"
)
_CODE = Vocabulary(
    """code, codebase, repo, repository, monorepo, project, source, file+, function+, method+,
    class, module+, package+, library, script+, variable+, helper+, app+, application+, service+,
    server+, backend, frontend, client, api+, endpoint+, route+, handler+, component+, page+,
    screen+, form+, ui, cli, query, cache, queue, worker+, parser, test+, build, commit+, branch,
    diff, config, bug+, crash+, debug+, regression+, exception+, traceback+, stack trace+, error+,
    database+, sql, jwt+, oauth, webhook+, implement+, implementation, refactor+, feature+,
    mã nguồn, hàm, dự án, lỗi, tính năng"""
)

_LONG_WORDING = (WHOLE_REPOSITORY, LONG_WORK, _MANY_FILES)
_WORDED: dict[str, Vocabulary] = {"verify": _VERIFYING, "migration": MIGRATION, "fan-out": _FAN_OUT}

CLASSES = (*_ACTIONS, *_WORDED, "non-trivial", "high-risk", "long-horizon", UNMATCHED)


def task_classes(prompt: str, *, matched: bool) -> frozenset[str]:
    """Empty for "fix my bike": a prompt must have `matched` a skill, or mention software."""
    words = Words(prompt)
    actions = {name for name, topic in _ACTIONS.items() if topic.occurs_in(words)}
    risky = any(each.occurs_in(words) for each in (SENSITIVE, DECLARED_RISK, _RISKY))
    if not (matched or _CODE.occurs_in(words) or (actions and risky)):
        return frozenset()
    long_wording = any(each.occurs_in(words) for each in _LONG_WORDING)
    applies = {
        **{name: vocabulary.occurs_in(words) for name, vocabulary in _WORDED.items()},
        "non-trivial": bool(actions) or risky or len(prompt) > NON_TRIVIAL_LENGTH,
        "high-risk": risky,
        "long-horizon": long_wording or len(prompt) > LONG_TEXT,
        UNMATCHED: not matched,
    }
    return frozenset({*actions, *(name for name in applies if applies[name])})
