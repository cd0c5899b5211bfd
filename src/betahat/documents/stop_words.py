"""Words that carry grammar and no subject.

The lists for the four main languages hold function words only. The broad lists that are usual
elsewhere would also drop "fire", "computer", "trabajo" and "país".
"""

from functools import cache

_FUNCTION_WORDS = {
    "en": """a an the this that these those some any each every all both either other another such
        i me my mine myself we our ours ourselves you your yours yourself yourselves he him his
        himself she her hers herself it its itself they them their theirs themselves there here
        who whom whose which what when where why how whether
        am is are was were be been being have has had having do does did doing
        can could may might must shall should will would
        i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's
        she'd she'll it's it'll they're they've they'd they'll that's there's here's what's who's
        let's and or but if because as so than then though although while until unless since thus
        however therefore about above across after against among at before below between by down
        during for from in into of off on onto out over through to toward towards under up upon
        via with within also again just only very too quite more most much many""",
    "es": """el la los las lo un una unos unas al del este esta estos estas esto ese esa esos esas
        eso aquel aquella aquellos aquellas aquello cada todo toda todos todas otro otra otros otras
        algo algún alguno alguna algunos algunas mismo misma mismos mismas tal
        yo me mí mi mis mío mía míos mías tú te ti tu tus tuyo tuya vos usted ustedes él ella ello
        ellos ellas le les se sí su sus suyo suya suyos suyas nos nosotros nosotras nuestro nuestra
        nuestros nuestras os vosotros vosotras vuestro vuestra vuestros vuestras
        que qué quien quién quienes quiénes cual cuál cuales cuáles cuyo cuya cuando cuándo donde
        dónde como cómo cuanto cuánto ser soy eres es somos sois son era eras éramos eran fui fue
        fuimos fueron sea sean será serán sería serían sido siendo estar estoy estás está estamos
        estáis están estaba estaban estuvo estuve esté estén haber he has ha hemos habéis han hay
        había habían hubo haya hayan habrá habría hubiera
        y e o u pero sino si porque pues aunque mientras entonces a ante con contra de desde durante
        en entre hacia hasta mediante para por según sobre tras aquí ahí allí así ya aún aun también
        muy más tan tanto mucho mucha muchos muchas solo sólo""",
    "pt": """o a os as um uma uns umas ao aos à às do da dos das no na nos nas num numa pelo pela
        pelos pelas este esta estes estas isto esse essa esses essas isso aquele aquela aqueles
        aquelas aquilo deste desta destes destas desse dessa disso disto neste nesta nesse nessa
        nisso cada todo toda todos todas tudo outro outra outros outras algo algum alguma alguns
        algumas mesmo mesma tal eu me mim meu minha meus minhas tu te ti teu tua teus tuas você
        vocês ele ela eles elas lhe lhes lo la los las se si seu sua seus suas dele dela deles delas
        nós nosso nossa nossos nossas vós vos que quem qual quais cujo cuja quando onde como quanto
        ser sou és é somos são era eram fui foi fomos foram seja sejam será serão seria sido sendo
        estar estou está estamos estão estava estavam esteve esteja ter tenho tem têm temos tinha
        tinham teve tenha haver há havia houve e ou mas porém porque pois embora enquanto então
        ante após até com contra de desde durante em entre para pra perante por sob sobre
        aqui aí ali lá assim já ainda também muito muita muitos muitas mais tão tanto só""",
    # Most syllables are also parts of longer words, so these are the few that seldom are.
    "vi": """và của là các những được bị đã sẽ đang thì mà với cho này đó kia ấy nọ rằng một trong
        để khi nếu nhưng hoặc vì bởi tại cũng vẫn rất lắm đều nào gì tôi chúng họ nó có""",
}
_NEGATIONS = {
    "en": """no not nor never neither none nobody nothing nowhere without cannot hardly scarcely
        can't couldn't don't doesn't didn't isn't aren't wasn't weren't hasn't haven't hadn't won't
        wouldn't shouldn't mustn't ain't couldnt dont doesnt didnt isnt arent wasnt werent hasnt
        havent hadnt wouldnt shouldnt aint cant wont""",
    "es": "no ni nunca jamás nada nadie ningún ninguno ninguna tampoco sin",
    "pt": "não nem nunca jamais nada ninguém nenhum nenhuma tampouco sem",
    "vi": "không chẳng chưa đừng",
    "fr": "ne pas non jamais rien aucun aucune ni sans",
    "it": "non no mai niente nulla nessuno nessuna né senza",
    "de": "nicht nein nie niemals nichts kein keine keinen keinem keiner keines ohne",
    "ca": "no ni mai res ningú tampoc sense",
    "nl": "niet nee nooit niets geen zonder",
}


def negations_of(code: str) -> list[str]:
    return _NEGATIONS.get(code, "").split()


@cache
def broad_list(code: str) -> frozenset[str]:
    """The Stopwords ISO list of a language, without numerals. Some languages have none."""
    import stopwordsiso

    return frozenset(word for word in stopwordsiso.stopwords(code) if not word.isdigit())


@cache
def usual_list(code: str) -> frozenset[str]:
    if code not in _FUNCTION_WORDS:
        return broad_list(code)
    return frozenset((*_FUNCTION_WORDS[code].split(), *negations_of(code)))
