"""Stop words: function words only, and none that shares its folded spelling with a common content word.

A query loses its stop words, so one too many loses its subject: "thịt bò" would ask for any meat. One too few costs
little, because a common word weighs little. A word in doubt is therefore no stop word. It stays one only where the
other meaning is rare beside it, as dé (a die) is beside the French de. The choices here are model-labelled.
"""

from bm25s import stopwords

from clsi_server.text.splitter import JOINED, split

# By ISO 639-1 code: a published list, and the content words that it would stop, as they are or once folded.
_PUBLISHED = {
    "da": (stopwords.STOPWORDS_DANISH, "hår nøgen nøgle skål søm vår ånden"),
    "de": (stopwords.STOPWORDS_GERMAN, "waren weg"),
    "en": (stopwords.STOPWORDS_EN_PLUS, "don haven ma won"),  # The splitter keeps "won't" whole.
    "es": (stopwords.STOPWORDS_SPANISH, "estado estados sentido sentidos té teñida teñidas teñido teñidos uña"),
    "fr": (stopwords.STOPWORDS_FRENCH, "aura avions été étés fumés fût maïs son"),
    "it": (stopwords.STOPWORDS_ITALIAN, "faccia faro sara"),
    "nl": (stopwords.STOPWORDS_DUTCH, "haar meer"),
    "no": (stopwords.STOPWORDS_NORWEGIAN, "båre fôr hår skål søm ved vår"),
    "pt": (stopwords.STOPWORDS_PORTUGUESE, "pelo pelos são"),
    "ru": (stopwords.STOPWORDS_RUSSIAN, "два один три том"),
    "sv": (stopwords.STOPWORDS_SWEDISH, "hår män sitta söm vår år"),
    "tr": (stopwords.STOPWORDS_TURKISH, "önü su şen yanı"),
}

# The lists published for these languages are of frequent words, nouns among them. So they have only their articles,
# "and", "or", "is" and the commonest adpositions. Vietnamese has none: without tones, của (of) is cua (crab).
_BASIC = {
    "af": "die en of van in op vir met na aan te is",
    "ar": "و أو في من إلى عن مع",
    "bg": "и или в във на с със за от до е",
    "bn": "ও এবং বা থেকে জন্য",
    "ca": "el la els les l un una i o de d del dels a al als en amb per és",
    "cs": "a i nebo v ve na s se z ze do o k ke pro od je",
    "el": "ο η το οι τα του της των τον την και σε στο στη στην με για από είναι",
    "eo": "la kaj aŭ de en al kun por estas",
    "et": "ja ning on",
    "eu": "eta edo da dira",
    "fa": "و یا در از به با را برای است",
    "fi": "ja tai on ovat",
    "ga": "an na agus ar ag le i",
    "he": "או של את על",
    "hi": "और या का के की को में से पर है हैं",
    "hu": "a az egy és",
    "hy": "և ու կամ է են",
    "id": "dan atau yang di ke dari untuk dengan pada",
    "lt": "ir ar arba su į iš yra",
    "lv": "un vai ar uz no par ir",
    "mr": "आणि व किंवा आहे आहेत",
    "pl": "i lub oraz w we z ze na do od o dla się jest",
    "ro": "un o și sau de la cu din pe pentru este",
    "sk": "a alebo v vo na s so z zo do o k pre od je sa",
    "sl": "in ali v na s z za iz od do je se",
    "st": "le ka ho ya",
    "sw": "na au ya wa za la cha vya kwa katika ni",
    "tl": "ang ng mga at o sa na ay",
    "uk": "і й та або в у на з із до для від",
    "ur": "اور یا کا کے کی کو میں سے پر ہے ہیں",
}

# Those whose spelling without the apostrophe is no other word, unlike we'll, I'll, I'd, she'd, she'll and he'll.
_CONTRACTIONS = {
    "en": "im ive hes hed shes itd itll weve theyd theyll theyre theyve thats theres heres whats whos wheres hows cant"
    " couldve wouldve"
}


def stop_list(code: str) -> frozenset[str]:
    """The folded stop words of the language with this ISO 639-1 code."""
    entries, content_words = _PUBLISHED.get(code, (_BASIC.get(code, "").split(), ""))
    content = {word.text for word in split(content_words)}
    # An entry may have a second spelling, as für has. One of several words is left out, as they may carry meaning.
    return frozenset(
        word.text.removeprefix(JOINED)
        for words in map(split, [*entries, *_CONTRACTIONS.get(code, "").split()])
        if words and words[0].text not in content and all(word.start == words[0].start for word in words)
        for word in words
    )
