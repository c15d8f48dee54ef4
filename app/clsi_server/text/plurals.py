"""English nouns whose singular and plural the stemmer leaves apart. The choices here are model-labelled.

A plural that is as often another word is left out: lives, bases, axes, media, data, dice.
"""

# The end of the singular, the end of the plural, and what comes before them. A dash stands for nothing.
_PLURALS = (
    ("f", "ves", "cal dwar el hal hoo lea loa scar shea shel bookshel thie whar wol werewol meatloa"),
    ("fe", "ves", "kni penkni pocketkni jackkni wi housewi midwi"),
    (
        "man",
        "men",
        "- wo air bats business businesswo camera cave chair chairwo congress council country crafts crew english fire"
        " fisher fore french fresh gentle gun handy hench horse lines mail marks middle noble police policewo post"
        " sales saleswo sea service snow spokes spokeswo sports sportswo states super trades watch work",
    ),
    ("child", "children", "- grand school step"),
    ("ouse", "ice", "m l dorm woodl"),
    ("oot", "eet", "f"),
    ("ooth", "eeth", "t"),
    ("oose", "eese", "g"),
    ("", "en", "ox"),
    ("", "es", "bus minibus gas plus"),
    ("", "ses", "bus gas"),
    ("", "zes", "quiz fez"),
    ("", "x", "bureau chateau gateau plateau tableau"),
    ("", "e", "alga alumna antenna formula larva nebula pupa vertebra"),
    ("us", "i", "alumn bacill bronch cact calcul foc fung loc nucle octop radi stimul syllab termin thromb"),
    ("um", "a", "bacteri curricul errat memorand millenni ov quant spectr strat symposi"),
    ("on", "a", "automat criteri gangli mitochondri phenomen"),
    ("ex", "ices", "ap cod cort ind vert vort"),
    ("ix", "ices", "append hel matr"),
    ("is", "es", "analys cris diagnos emphas hypothes metastas neuros oas parenthes prognos prosthes synops thes"),
    ("us", "ora", "corp"),
    ("us", "era", "gen"),
)
# These singulars take their plural's stem, since their own is another word's: Len, Canva, personal.
_SINGULARS = {
    **{singular: singular + "es" for singular in ("alias", "canvas", "iris", "lens", "pancreas", "pelvis", "trellis")},
    **dict.fromkeys(["person", "persons"], "people"),
}

# The word to stem in place of each of these. A plural with an s is a possessive: childrens.
STEMMED_AS = _SINGULARS | {
    start.strip("-") + plural + possessive: start.strip("-") + singular
    for singular, plural, starts in _PLURALS
    for start in starts.split()
    for possessive in (("", "s") if plural.endswith("en") else ("",))
}
