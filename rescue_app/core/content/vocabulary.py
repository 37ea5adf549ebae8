"""The words that a segment's value may be made of, if it is to be kept. Usual given names are left out.

A change here needs a migration: a remembered value looks missing once it is labelled differently.
"""

import re

_WORDS = """
abandon abroad accept accessories accessory account accounting ach active ad add admin advanced advert
advertising affiliate agriculture air airport all alpha amazon amer amex and android annual any anz apac api
app apparel apple appliance approval approve arcade archive area assign at audio authorise authorization
authorize auto automotive avenue await baby back backorder bag bakery bank basic batch bath bay beach beauty
bed beer beta beverage bike billed billing bing black block blue book boot bottom boulevard bounce branch
brand bread bridge bronze browser bug business by cake call camera campaign camping campus cancel cancellation
cancelled capture car card care cart cash castle category center central centre channel chargeback chat check
checkout cheque chrome churn city class click climbing close clothes clothing club coast coastal coat coffee
collect collection commercial company complaint complete computer confirm construction consumer conversion
corner corporate cosmetic county coupon cpc create credit critical cross crypto custom customer cycling dach
daily dairy damage day de debit debug decline decor default delay delete deliver delivery delta demo
department depot design desktop development digital direct disable discount dispatch display dispute district
dock domestic done downgrade downtown draft dress drink due duplicate early east eastern eastside ebay economy
edge education electronic email emea enable energy engineering enterprise equipment error es escalate
essential eu evening event expire express external extra facebook factory fail failure false family fashion
fatal faulty feature film finance firefox first fish fit fitness flagship floor food footwear for foreign fr
fraud free freight fresh from front frozen fruit fulfil fulfill fulfilled fulfillment fulfilment full fully
furniture gadget game gamma garden gate gb general gift global gold good goods google government grade great
greater green groceries grocery ground group guest harbor harbour hardware hat headquarters health healthcare
held high highway hiking hill hillside hold home hospitality hourly household hq hr hub impression in inactive
incident incomplete individual indoor industrial info initiate inner instagram install insurance internal
international invalid invoice ios island it jacket jewellery jewelry job junction kid kind kiosk kitchen
klarna lake lakeside laptop large last latam late lead left legacy legal level lighting limited linkedin linux
lite little live local location login logistics logout lost low lower macos mail main major mall manufacturing
market marketing marketplace mastercard meat media medical medium member men metro microsoft mid middle
midtown mill mini minor minster misc miscellaneous missing mobile month monthly morning mountain movie music
na national negotiation new newsletter next night nl no non none nordic normal north northeast northern
northside northwest not null of off offer office offline offshore ok old on online open operation or orange
order org organic other out outdoor outer outlet overdue overnight overseas pack page paid parade park part
partial partially partner past pause pay payment paypal pending personal pet pharmacy phase phone physical
pick pickup pink place plan plant platform platinum plaza plus pop port pos post ppc pre premium prepaid print
priority private pro problem process prod produce product production professional progress promenade promo
promotion proposal prospect province public publish purchase purple push qualified qualify quarterly quay
question queue radio rail re ready receive red referral refund region regional regular reject remote remove
renew renewal reopen request research reseller residential resolve retail retry return review right riverside
road run running rural safari sale samsung sandbox schedule school sea seafront search seaside seasonal second
security segment send sent seo sepa service session settle severe ship shipment shipped shipping shirt shoe
shop shopify shopping sign signup silver site sizing skipped small smb sms snack social software solve source
south southeast southern southside southwest special sport spring square staff stage staging standard start
starter state station stationery step stopped store street stripe student submit subscribe subscription suburb
suburban succeed success successful summit supplier supplies supply support suspend table tablet task tea team
tech technical technology tenant terminal territory test the third tier tiktok timeout to tool top tower town
toy trail transfer transit transport travel trial trouser true tv twitter type uae uk ultimate un unassigned
undefined unfulfilled unisex unknown unlimited unpaid unspecified unsubscribe unverified up update upgrade
upper uptown urban urgent us usa user valid valley vegetable vendor verified version video view village vip
visa visit void voucher wait wallet warehouse warning watch water waterfront web website week weekend weekly
west western westside wharf white wholesale widget windows wine wire with without women won world wrong yard
year yearly yellow yes youtube zone
"""
# An underscore stands for a space.
_PLACES = """
aberdeen abu_dhabi accra afghanistan africa alabama alaska albania algeria america americas amsterdam angola
antwerp argentina arizona arkansas armenia asia_pacific athens atlanta atlantic auckland australia austria
azerbaijan bahrain baltimore bangalore bangkok bangladesh barcelona basel bavaria beijing belarus belfast
belgium belgrade benelux bengaluru bergen berlin bern birmingham bogota bogotá bolivia bologna bonn bordeaux
boston botswana bratislava brazil bremen brighton brisbane bristol british_columbia bronx brussels bucharest
budapest buenos_aires bulgaria cairo calgary california cambodia cambridge cameroon canada cape_town cardiff
caribbean casablanca chennai chicago chile cincinnati cologne colombia colorado connecticut copenhagen cork
cornwall costa_rica coventry croatia cuba cyprus czech_republic czechia delaware delhi denmark detroit doha
dominican_republic dresden dubai dublin dusseldorf düsseldorf ecuador edinburgh egypt eire el_salvador england
essex estonia ethiopia europe exeter finland florida frankfurt germany ghana ghent glasgow gothenburg
great_britain greece guatemala hamburg hanoi hanover hawaii helsinki honduras hong_kong hungary hyderabad
iberia iceland idaho illinois indonesia iowa iraq istanbul italy jakarta jamaica japan johannesburg kansas
karachi kazakhstan kentucky keswick kolkata korea krakow kraków kuala_lumpur kuwait kyiv kyoto köln lagos
las_vegas latin_america latvia lebanon leeds leicester leipzig lille lisboa lisbon lithuania liverpool london
los_angeles louisiana luxembourg lyon madrid maine malaysia malmo malmö malta manchester manhattan manila
marseille maryland massachusetts melbourne memphis mexico miami michigan midlands midwest minneapolis
minnesota mississippi missouri montreal montréal morocco moscow mumbai munchen munich méxico münchen nairobi
nantes naples nashville nebraska nepal netherlands nevada new_hampshire new_jersey new_mexico new_orleans
new_york new_zealand newcastle nigeria north_america north_carolina north_dakota northern_ireland norway
norwich nottingham nyc oakland oceania ohio oklahoma oman ontario oregon osaka oslo ottawa oxford pacific
pakistan panama paraguay pennsylvania perth peru philadelphia philippines pittsburgh plymouth poland portland
porto portugal prague pune qatar quebec queens queensland québec reading rhode_island riga rio_de_janeiro
riyadh romania rome rotterdam russia rwanda sacramento salt_lake_city san_antonio san_diego san_francisco
san_jose san_josé sao_paulo saudi_arabia scandinavia scotland seattle senegal seoul serbia seville shanghai
sheffield shenzhen singapore slovakia slovenia soho south_america south_carolina south_dakota southampton
spain sri_lanka stockholm stuttgart surrey sussex swansea sweden switzerland são_paulo taipei taiwan tallinn
tampa tanzania tel_aviv tennessee texas thailand tokyo toronto toulouse tunisia turin turkey uganda ukraine
united_arab_emirates united_kingdom united_states uruguay utah utrecht valencia vancouver venezuela vermont
vienna vietnam vilnius wales warsaw wellington west_virginia wisconsin wyoming york yorkshire zagreb zambia
zimbabwe zurich zürich
"""
# These are given names too, so they count only as a whole value: Jordan, but not Jordan West.
_ONLY_ALONE = """
abbey asia austin autumn brooklyn charity china dallas denver dev france geneva georgia houston india indiana
iran ireland israel jordan kenya lima mena milan montana orlando paris phoenix river santiago summer sydney
virginia washington winter
"""
_ENDINGS = ("", "s", "es", "d", "ed", "ing")
_KNOWN = frozenset(word + end for word in _WORDS.split() for end in (_ENDINGS if word[3:] else ("", "s")))
_KNOWN |= {word[:-1] + "ing" for word in _WORDS.split() if word.endswith("e") and word[4:]}
_KNOWN |= frozenset(_PLACES.split())
_LONGEST_PLACE = 3  # words


def is_plain(value: str) -> bool:
    """Whether the value is made only of known words, numbers, and letters that are not initials."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", value).lower())
    has_initial = len(words) > 1 and len(words[0]) == 1 and (words[0] + words[1]).isalpha()
    return " ".join(words) in _ONLY_ALONE.split() or (not has_initial and _are_known(words))


def _are_known(words: list[str]) -> bool:
    while words:
        lengths = [n for n in range(1, _LONGEST_PLACE + 1) if "_".join(words[:n]) in _KNOWN]
        if not (lengths or re.fullmatch(r"[a-z]|\d+", words[0])):
            return False
        words = words[max(lengths, default=1) :]
    return True
