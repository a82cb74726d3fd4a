"""The English and Vietnamese wording from which a task's policy and classes are told."""

from ues.models.wording import Vocabulary

OTHER_SENSES = Vocabulary(
    """visual|screenshot|snapshot regression+, regression test+|suite+|coverage|model+,
    linear|logistic regression+, error handling|message+|boundary+|state+|format+|page+|code+,
    line|page breaking, my|his|her|their resume"""
)
DEBUGGING = Vocabulary(
    """fix+, hotfix+, bugfix+, bug+, buggy, debug+, diagnose+, troubleshoot+, crash+, error+,
    exception+, fail+, failure+, broken, broke, breaks, regression+, regressed, flaky, hang+,
    freeze+, traceback+, stack trace+, segfault+, panic+, deadlock+, leak+, root cause,
    not work+, doesn|don|didn|won|isn t work+|start+|load+|build+|compile+, stopped working,
    lỗi, sửa"""
)

_AUTH = """auth, authn, authz, oauth, oauth2, oidc, sso, jwt+, rbac, authenticate+, authentication,
    authorize+, authorise+, authorization, authorisation, permission+, password+, login+,
    access control, xác thực, phân quyền, đăng nhập"""
_SECURITY = "security, vulnerability+, secret+, credential+, bảo mật"
_PAYMENT = "payment+, billing, refund+, stripe, paypal, thanh toán"
_DATABASE = "database+, db, schema+, migration+, cơ sở dữ liệu"

SENSITIVE = Vocabulary(
    f"""{_AUTH}, {_SECURITY}, {_PAYMENT}, {_DATABASE},
    production, prod, deploy+, deployment+, public api+, breaking"""
)
DECLARED_RISK = Vocabulary("risk high|critical, high|critical risk, rủi ro cao")
RESUMED_OR_MIGRATED = Vocabulary("resume, resuming, migration+, migrate+, tiếp tục công việc")
PUBLIC_CONTRACT = Vocabulary(
    "api contract+, public api+|contract+, openapi, swagger, request|response schema+"
)
DATA_MIGRATION = Vocabulary(
    """data|database|db|schema|sql migration+, backfill+, migrate+ data|database+|rows|records,
    migrate+ the data|database+|schema+, di chuyển dữ liệu"""
)

DOMAINS = {
    "auth-security": Vocabulary(_AUTH),
    "payment": Vocabulary(_PAYMENT),
    "database": Vocabulary(f"{_DATABASE}, sql, postgres, postgresql, mysql, sqlite, mongodb"),
    "api-contract": PUBLIC_CONTRACT,
    "react-native": Vocabulary("react native, expo"),
    "nextjs": Vocabulary("nextjs, next js"),
    "react": Vocabulary("react, reactjs, jsx"),
    "devops": Vocabulary(
        "devops, docker, dockerfile+, kubernetes, k8s, terraform, ci, deploy+, deployment+"
    ),
}

ACTIONS = {
    "debug": DEBUGGING,
    "implement": Vocabulary(
        """implement+, add+, build+, create+, develop+, integrate+, write, change, update, upgrade,
        modify, migrate, port, convert, replace, remove, extend, set up, configure, optimize,
        optimise, improve, harden, feature+, thêm, tạo, xây dựng, triển khai, cập nhật, tính năng"""
    ),
    "review": Vocabulary("review+, audit+, critique+, rà soát, đánh giá, kiểm tra"),
    "investigate": Vocabulary(
        "investigate+, analyze+, analyse+, profile, trace, find out why, điều tra, phân tích"
    ),
    "refactor": Vocabulary(
        "refactor+, restructure+, rewrite, redesign+, clean up, cleanup, tái cấu trúc"
    ),
    "research": Vocabulary(
        """research+, look up, latest, deprecate+, release notes, tra cứu, nghiên cứu, mới nhất,
        current|official|upstream doc+|documentation|api+|version+, version compatibility,
        compatible version+"""
    ),
}
VERIFYING = Vocabulary(
    "verify+, verification, prove, test+, coverage, benchmark+, kiểm thử, xác minh"
)
RISKY = Vocabulary("sql, webhook+, contract+, dependency+, ci, rollback+, roll back")
MANY_FILES = Vocabulary("multi file|step|session, many|multiple|several files|modules|sessions")
FAN_OUT = Vocabulary(
    "fan out, fanout, parallel|many|multiple agents|subagents, independent|parallel tasks"
)
CODE = Vocabulary(
    """code, codebase, repo, repository, monorepo, project, source, file+, function+, method+,
    class, module+, package+, library, script+, variable+, helper+, app+, application+, service+,
    server+, backend, frontend, client, api+, endpoint+, route+, handler+, component+, page+,
    screen+, form+, ui, cli, query, cache, queue, worker+, parser, test+, build, commit+, branch,
    diff, config, bug+, crash+, debug+, regression+, exception+, traceback+, stack trace+, error+,
    implement+, implementation, refactor+, feature+, mã nguồn, hàm, dự án, lỗi, tính năng"""
)
