"""Accents put back on word endings. Words reach the stemmers folded, yet some stemmers know -ação and not -acao."""

import re
from collections.abc import Callable
from functools import cache

from clsi_server.text.folding import fold

# The other stemmers drop accents themselves, or their languages have next to none in endings. An ending is left out
# where nouns share it unaccented: to read -io as the Spanish -ió would part precio from precios.
_ENDINGS = {
    "arabic": "ة",
    "catalan": "ació ició ció ització iació itació ança ances ància àncies ícia ícies ístic iós",
    "czech": "ím ých ích ého ího ým ám ách ům ými ími ému ímu ových ového ovým ovému ovými ěte ěti ětem inách",
    "french": "ée ées ité ités ière ières ère ères èrement ièrement èrent",
    "hungarian": "ról ről ból ből tól től ként nál nél ját jét ából éből ában ében ának ének ára ére",
    "lithuanian": "ėje ėjo ėti ėse ėja ėjas ėjau ėjai ėjome ėjęs ėtų ėmis ėms ėtis ųjų iųjų iškai iškas iška",
    "polish": "ów ać ić eć ieć ąć ąc ając ące ący ąca ących ącego ącej ącym ające ający ająca ających ają"
    " ał ała ało ały ałem ałam ałeś ałaś ił iła iło iły iłem iłam iłeś iał iała iało iały iałem iałam"
    " aliśmy iliśmy ieliśmy aliście iliście",
    "portuguese": "ação ações ução uções ável ível ância ência ências íamos aríamos eríamos iríamos ávamos arão erão",
    "romanian": "ează ație ația ații ației ațiile aților ațiilor iție iția iții iției ițiile ițiilor ând ește ești"
    " ească ați eți iți ăm ară ură ități ității itățile ităților",
    "spanish": "ían íamos arían aríamos erían eríamos irían iríamos erán irán éis ábamos iéramos",
}

# Turkish endings take their vowels from the stem's, and folding hides whether those are front or back.
_BACK = str.maketrans("i", "ı")
_FRONT = str.maketrans("ou", "öü")
# From the last o or u, or else from the first a, of the letters after the last e.
_BACK_TAIL = re.compile(r"(?:.*(?=[eou]))?+(?:e?[^aou]*+)([aou].*)")
_PAST = re.compile(r"(?<=m[iu])s")


@cache
def respeller(language: str) -> Callable[[str], list[str]] | None:
    """A function that lists the other ways in which a folded word may have been written, if the language needs one."""
    if language == "turkish":
        return _harmonise
    if language not in _ENDINGS:
        return None
    accented = {fold(ending): ending for ending in _ENDINGS[language].split()}
    pattern = re.compile(f"(?<=..)(?:{'|'.join(accented)})$")

    def respell(word: str) -> list[str]:
        ending = pattern.search(word)
        return [word[: ending.start()] + accented[ending[0]]] if ending else []

    return respell


def _harmonise(word: str) -> list[str]:
    word = _PAST.sub("ş", word)
    tail = _BACK_TAIL.match(word)
    return [word, word.translate(_FRONT), word[: tail.start(1)] + tail[1].translate(_BACK) if tail else word]
