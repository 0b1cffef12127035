"""The little that search knows of English. Other languages are matched word for word."""

_STOP_WORDS = """
a about above after again all also am an and any are aren as at be because been before being below
between both but by can could couldn d did didn do does doesn doing don down during each few for
from further had hadn has hasn have haven having he her here hers herself him himself his how i if
in into is isn it its itself just ll m may me might more most much must my myself no nor not of off
on once only or other our ours ourselves out over own re s same shall she should shouldn so some
such t than that the their theirs them themselves then there these they this those through to too
under until up us ve very was wasn we were weren what when where which while who whom whose why
will with would wouldn you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# These words name no subject. The built-in model knows that by itself, so only an install without
# it uses this list.
_VAGUE_WORDS = """
able actually almost already always another anything around ask asked away back bad become best
better big called came certain come comes could done either else end enough especially even ever
every everything exactly far find first found gave get gets getting give given go goes going gone
good got great happen happened happens instead keep kept kind kinds know last later least less let
like likely little long look looked looking lot made make makes making many maybe mean means
mention mentioned need needed needs never new next often old one ones part particular possible put
quite rather really right said say says see seem seems seen several since someone something
sometimes sort still stuff sure take taken takes tell thing things think though thought time times
told took tried try trying two type types us use used uses using usually various via want wanted
wants way ways well went whether within without work worked working works yet
"""
VAGUE_WORDS = frozenset(_VAGUE_WORDS.split())

# The Porter stemmer does not bring these forms together.
_IRREGULAR = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought,
catch caught, child children, choose chose chosen, come came, draw drew drawn, drive drove driven,
eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten,
freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung,
hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, lead led,
leave left, lose lost, make made, mean meant, meet met, overwrite overwrote overwritten, pay paid,
person people, rebuild rebuilt, rewrite rewrote rewritten, ride rode, run ran, say said,
see saw seen, sell sold, send sent, show shown, sing sang sung, sleep slept, speak spoke spoken,
spend spent, stick stuck, take took taken, teach taught, tell told, think thought,
throw threw thrown, understand understood, wear wore worn, win won, write wrote written
"""
# Nor does it know programmers' short forms, or that Britain and America spell differently.
_VARIANTS = """
application app, argument arg, authentication auth, configuration config, database db,
dependency dep deps, directory dir folder, documentation doc, environment env, function func,
library lib, message msg, package pkg, parameter param, production prod, repository repo,
specification spec, temporary temp tmp, variable var, analyse analyze, behaviour behavior,
catalogue catalog, centre center, colour color, initialise initialize init, licence license,
normalise normalize, optimise optimize, organise organize, serialise serialize
"""
IRREGULAR_FORMS = [group.split() for group in f"{_IRREGULAR},{_VARIANTS}".split(",")]

# A text that says when something happened usually has one of these.
_TIME_WORDS = """
yesterday today tonight tomorrow ago last next recently week weekend month year
monday tuesday wednesday thursday friday saturday sunday
"""
TIME_WORDS = _TIME_WORDS.split()
