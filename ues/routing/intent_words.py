"""The English and Vietnamese wording from which a task's policy and classes are told."""

from ues.models.wording import Vocabulary

OTHER_SENSES = Vocabulary(
    """visual|screenshot|snapshot regression+, regression test+|suite+|coverage|model+,
    linear|logistic regression+, error handling|message+|boundary+|state+|format+|page+|code+,
    line|page breaking, my|his|her|their resume, git checkout, fix+ typo+|spelling,
    fix+ a|the|this|that|some typo+|spelling"""
)
DEBUGGING = Vocabulary(
    """fix+, hotfix+, bugfix+, bug+, buggy, debug+, diagnose+, troubleshoot+, crash+, error,
    exception+, throws, fail+, failure+, broken, broke, breaks, regression+, regressed, flaky,
    hang+, freeze+, traceback+, stack trace+, segfault+, panic+, deadlock+, leak+, root cause,
    not work+, doesn|don|didn|won|isn t work+|start+|load+|build+|compile+, stopped working, lỗi,
    sửa"""
)

_AUTH = """auth, authn, authz, oauth, oauth2, oidc, sso, jwt+, rbac, authenticate+, authentication,
    authorize+, authorise+, authorization, authorisation, permission+, password+, login+,
    access control, xác thực, phân quyền, đăng nhập"""
_SECURITY = "security, vulnerability+, secret+, credential+, bảo mật"
_PAYMENT = "payment+, billing, refund+, stripe, paypal, thanh toán"
_DATABASE = "database+, db, schema+, migration+, cơ sở dữ liệu"

SENSITIVE = Vocabulary(
    f"""{_AUTH}, {_SECURITY}, {_PAYMENT}, {_DATABASE}, production, prod, deploy+, deployment+,
    public api+, breaking"""
)
DECLARED_RISK = Vocabulary("risk high|critical, high|critical risk, rủi ro cao")
LONG_WORK = Vocabulary(
    "resume+, resumable, large|big|long task|job|change, durable state, tiếp tục công việc"
)
MIGRATION = Vocabulary("migration+, migrate+")
PUBLIC_CONTRACT = Vocabulary(
    "api contract+, public api+|contract+, openapi, swagger, request|response schema+"
)
DATA_MIGRATION = Vocabulary(
    """data|database|db|schema|sql migration+, backfill+, migrate+ data|database+|rows|records,
    migrate+ the data|database+|schema+, di chuyển dữ liệu"""
)

OUTSIDE_DOMAIN = {
    "auth-security": Vocabulary(
        "payment|card authorization|authorisation, file|camera|location|notification permission+"
    ),
    "payment": Vocabulary("github|slack|discord webhook+"),
    "database": Vocabulary(
        "request|response|api|json|graphql|openapi|zod|validation schema+, sql injection"
    ),
    "devops": Vocabulary(
        "dependency|di|ioc|flex|grid|scroll container+, container query+, data|render+ pipeline+"
    ),
}
"""Phrases in which a domain's word belongs elsewhere."""
DOMAINS = {
    "auth-security": Vocabulary(
        f"""{_AUTH}, tenant+, idor, access|refresh|bearer|session token+, user|admin role+,
        role based|check+|assignment+|boundary+, resource|record ownership, ownership check+,
        sign in, logout, session cookie+|expiry|expire+|fixation|handling|management"""
    ),
    "payment": Vocabulary(
        f"{_PAYMENT}, checkout, chargeback+, payout+, double|duplicate charge+, webhook+"
    ),
    "database": Vocabulary(
        f"""{_DATABASE}, sql, postgres, postgresql, mysql, sqlite, mongodb, transaction+, orm,
        prisma, jpa, hibernate, ef core, entity framework, queryset+, query plan+|index+,
        foreign|primary key+, composite|unique|missing|table index+"""
    ),
    "api-contract": PUBLIC_CONTRACT,
    "react-native": Vocabulary("react native, expo, metro, flatlist"),
    "nextjs": Vocabulary("nextjs, next js, app|pages router, server component+|action+"),
    "react": Vocabulary("react, reactjs, jsx, useeffect, usestate, usememo, custom hook+"),
    "devops": Vocabulary(
        """devops, docker, dockerfile+, container+, kubernetes, k8s, helm, terraform, ci, pipeline+,
        github actions, deploy+, deployment+, rollout+"""
    ),
}
MOBILE = Vocabulary("android, ios, xcode, gradle, cocoapods")
"""These stand for React Native, unless the text names one of `OTHER_STACKS`."""
OTHER_STACKS = Vocabulary(
    """flutter, dart, spring, java, maven, nextjs, next js, kotlin, swift, swiftui, maui, safari,
    browser+, web, css"""
)
CONCERNS = {
    "performance": Vocabulary(
        """performance, slow, slower, sluggish, latency, throughput, bottleneck+, profiling,
        memory|cpu leak+|use|usage|growth, hiệu năng, chậm"""
    ),
    "accessibility": Vocabulary(
        """accessibility, a11y, wcag, aria, screen reader+, keyboard navigation|user+|only|focus,
        focus order|trap+|management|ring+, trợ năng"""
    ),
    "file-upload": Vocabulary("upload+, multipart, presigned, object storage, tải lên"),
    "ecommerce": Vocabulary(
        """ecommerce, e commerce, marketplace+, storefront+, cart+, inventory, coupon+, sku+,
        seller+, product catalog+|catalogue+, order total+|status|fulfillment|fulfilment, giỏ hàng,
        tồn kho"""
    ),
}
"""Subjects that cut across stacks, and leave the task's policy as it is."""

ACTIONS = {
    "debug": DEBUGGING,
    "implement": Vocabulary(
        """implement+, add+, build+, create+, develop+, integrate+, write, change, update, upgrade,
        modify, migrate, port, convert, replace, remove, extend, set up, configure, optimize,
        optimise, improve, reduce, harden, secure, speed up, feature+, thêm, tạo, xây dựng,
        triển khai, cập nhật, tính năng"""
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
MANY_FILES = Vocabulary(
    """multi file|step|session, cross module|cutting, many|multiple|several files|modules|sessions,
    all modules|packages|services, refactor all|everything"""
)
FAN_OUT = Vocabulary(
    "fan out, fanout, parallel|many|multiple agents|subagents, independent|parallel tasks"
)
CODE = Vocabulary(
    """code, codebase, repo, repository, monorepo, project, source, file+, function+, method+,
    class, module+, package+, library, script+, variable+, helper+, app+, application+, service+,
    server+, backend, frontend, client, api+, endpoint+, route+, handler+, component+, page+,
    screen+, form+, ui, cli, query, cache, queue, worker+, parser, test+, build, commit+, branch,
    diff, config, bug+, crash+, debug+, regression+, exception+, traceback+, stack trace+, error+,
    database+, sql, jwt+, oauth, webhook+, implement+, implementation, refactor+, feature+,
    mã nguồn, hàm, dự án, lỗi, tính năng"""
)
