"""Words that say nothing about which skill is meant."""

_ENGLISH = """
a about after again all also am an and any are as at be because been before being both but by can
could d did do does doing don e each eg either else etc for from g had has have having he her here
him his how i if in into is it its itself just ll m may me might more most much must my no nor not
of on once only onto or other our ours out over own please re s same shall she should so some such
t than that the their them then there these they this those through to too until up us ve very via
was we were what when whenever where whether which while who whom why will with would you your yours
"""
_OF_EVERY_DESCRIPTION = """
ask asks help mention mentions need needs say says use used user users using want wants
"""
# None of these is a word or a usual abbreviation in English text about software.
_OTHER_LANGUAGES = """
aber auch auf aus bei bitte das dem den der die diese diesem diesen dieser dieses ein eine einem
einen einer es für ich im ist mein meine meinem meinen mir mit nicht oder sie und verwenden vom von
wenn werden wie wird zu zum zur
à au aux avec ce ces cette dans de des du en est et je l la le les ma mes moi mon ou par pas pour qu
quand que qui sur un une utiliser utilisez
al como con cuando del el esta este las lo los mi mis para por se su sus una usa usar y
ao da do dos em meu minha na não o quando um uma
che dei della di gli il nel non questo
dat dit een het ik mijn naar niet van voor
а без бы в вы да для до если же за и из или используй используйте к как когда ли мне мой мы на не но
о об от по пожалуйста при с со то у что это этот я
إلى أن أو على عن عند في ما مع من هذا هذه و
और का कि की के को पर में यह लिए से है हैं
一下 一个 这个 那个 我们 我的 你的 帮我 请帮 给我 我想 我要 可以 如何 怎么 什么 是否 以及
或者 进行 使用 用于 用户 当用 需要 时使 适用 场景 技能 場合
사용 니다 합니 해줘 주세 세요 에서 으로 하는 하고 때
"""

STOP_WORDS = frozenset(f"{_ENGLISH}{_OF_EVERY_DESCRIPTION}{_OTHER_LANGUAGES}".split())
