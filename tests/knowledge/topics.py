"""What people say about some interests. Model-written, for the tests and the benchmark."""

_TEXTS = {
    "guitar": """
        I practised guitar chords for an hour | Put new strings on my acoustic guitar | Barre
        chords still hurt my fingers | Learning a blues solo in A minor | Which amp suits a small
        flat? | My guitar teacher gave me a fingerpicking exercise | Tried a capo on the third
        fret | The Telecaster at the shop sounded great | How do I tune down to drop D? | Worked
        on strumming with a metronome | Bought an overdrive pedal | Played guitar at an open mic
        night""",
    "garden": """
        The tomato seedlings are coming up | Turned the compost in the garden | When should I
        prune the roses? | Slugs ate my lettuce again | Built a raised bed for the garden |
        Planted tulip bulbs along the fence | The soil here is heavy clay | Watered the
        greenhouse tomatoes | Which herbs grow in the shade? | Spread mulch around the apple tree
        | Weeded the vegetable garden | Ordered seeds for spring planting""",
    "baking": """
        Fed my sourdough starter | The loaf came out too dense | How long should bread dough
        proof? | Baked cinnamon rolls for brunch | Bought rye flour for sourdough | My croissants
        leaked butter in the oven | Tried baking in a Dutch oven | Kneaded pizza dough by hand |
        What hydration suits ciabatta? | The sponge cake sank in the middle | Got a proper crust
        on my sourdough bread | Baking scones this weekend""",
    "chess": """
        Studied the Sicilian defence | Lost a chess endgame with rook and pawn | My blitz rating
        went over 1400 | How do I answer the Queen's Gambit? | Solved twenty chess puzzles |
        Blundered a bishop in the opening | Joined the chess club on Tuesdays | Went through a
        Capablanca game | Practised checkmate with knight and bishop | Entered a weekend chess
        tournament | Castled too late and got mated | Bought a wooden chess set""",
    "astronomy": """
        Saw Saturn's rings through my telescope | Which eyepiece is best for planets? |
        Photographed the Orion nebula | Drove out to watch the meteor shower | Collimated the
        telescope mirror | Found the Andromeda galaxy with binoculars | When is the next lunar
        eclipse? | Light pollution ruins stargazing here | Sketched craters on the Moon |
        Jupiter's moons were sharp in the telescope | Learning the winter constellations | Joined
        an astronomy society""",
    "investing": """
        Rebalanced my index funds | Are bonds worth it at these rates? | Compared ETF fees | The
        stock market dropped two percent | Reading about dividend investing | Opened a brokerage
        account | How much of a portfolio should be in stocks? | Set up a monthly investment plan
        | Looked at emerging market funds | Sold some tech shares | What is a good price to
        earnings ratio? | Reinvested the dividends from my stocks""",
    "python": """
        Debugged a Python script all afternoon | How do decorators work in Python? | Wrote unit
        tests with pytest | My pandas merge duplicates rows | Refactored the module into classes
        | Learning asyncio | Added type hints to my Python code | The virtual environment broke
        again | What is a list comprehension? | Published my first Python package | Built a small
        Flask API | Profiled a slow Python loop""",
    "dog": """
        Walked the puppy in the park | How do I stop a dog pulling on the lead? | Our puppy
        chewed a shoe | Started dog training classes | Which kibble suits a young labrador? |
        Taught the dog to fetch | Crate training is going well | The dog barks at the postman |
        Bought a new dog bed | Took the puppy to the groomer | Practised recall with treats |
        Found a dog sitter for the weekend""",
    "japan": """
        Planning a trip to Japan in April | Is the rail pass worth it for Tokyo to Osaka? |
        Booked a ryokan in Kyoto | Where are the cherry blossoms best? | Compared flights to
        Tokyo | Want to climb Mount Fuji | How many days do I need in Kyoto? | Reading about
        onsen etiquette | Made a list of ramen shops in Tokyo | Should I visit Hokkaido too? |
        Changed some money into yen | Drafted my Japan itinerary""",
    "football": """
        Watched the football derby last night | Our striker missed a penalty | Got tickets for
        the cup final | Who should captain my fantasy football team? | That offside call was a
        joke | Played five-a-side after work | We are third in the league table | The transfer
        window closes soon | Our goalkeeper kept a clean sheet | Bought new football boots | The
        match went to extra time | Rewatched the Champions League goals""",
    "knitting": """
        Cast on a wool scarf | Dropped a stitch in my knitting | How much yarn does a jumper
        need? | Learning to knit cables | Bought circular knitting needles | Finished a pair of
        socks | This merino yarn is so soft | Tried a Fair Isle pattern | Went to the knitting
        group | Blocked my lace shawl | My gauge swatch is too tight | Knitting a hat for my
        niece""",
    "photography": """
        Bought a 50mm lens for my camera | Which aperture is best for portraits? | Edited photos
        in Lightroom | Shot a roll of black and white film | Tried long exposures with a tripod |
        My indoor photos are grainy | Went on a street photography walk | Is a mirrorless camera
        worth it? | Practised flash photography | Caught the golden hour by the lake | Printed my
        best photos | Cleaned the camera sensor""",
}
TOPICS = {
    name: [" ".join(text.split()) for text in texts.split("|")] for name, texts in _TEXTS.items()
}
