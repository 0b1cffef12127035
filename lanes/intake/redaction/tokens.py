"""Tokens that their own shape gives away, wherever they stand."""

import re

from lanes.intake.redaction.judging import is_sample
from lanes.intake.redaction.rule import Found, Lazy, Rule, starts_word

_ALPHABETS = {
    "hex": "[0-9a-fA-F]",
    "alnum": "[A-Za-z0-9]",
    "word": r"\w",
    "url": r"[\w-]",
    "base64": "(?:[A-Za-z0-9+/=_-]|%2[BbFf]|%3[Dd])",
    "dotted": r"(?:[\w-]|\.(?=[\w-]))",
}
_ALONE = r"(?:(?<![\w/+-])|(?<=\\[nrt]))"


def _shaped(name: str, prefixes: str, body: str, example: str, lead: str = "") -> Rule:
    """One of the prefixes, then `body`. `lead` is a short part that comes before the prefix."""
    triggers = tuple(prefixes.split())
    shape = Lazy(f"(?:{'|'.join(map(re.escape, triggers))})({body})")
    before = Lazy(rf"(?<!\\)(?:{lead})\Z")

    def find(text: str, at: int) -> Found:
        match = shape.re.match(text, at) if lead or starts_word(text, at) else None
        if not match:
            return ()
        end = match.end()
        if lead:
            led = before.re.search(text, max(0, at - 80), at)
            if not led:
                return ((end, end),)
            at = led.start()
        return ((end if is_sample(text[at : match.start()] + match[1]) else at, end),)

    return Rule(name, triggers, find, f"«{example}»")


def _token(name: str, prefixes: str, alphabet: str, least: int) -> Rule:
    """One of the prefixes, then at least `least` characters of an alphabet."""
    example = f"{prefixes.split()[0]}<{alphabet}:{least + 4}>"
    return _shaped(name, prefixes, f"{_ALPHABETS[alphabet]}{{{least},}}+", example)


def _webhook(name: str, prefixes: str, path: str, example: str) -> Rule:
    """An address that is itself the credential."""
    return _shaped(name, prefixes, path, f"https://{example}", lead=r"(?:https?://[\w.-]{0,30})?")


_MODELS = (
    _token("anthropic", "sk-ant-", "url", 24),
    _token("openai", "sk-proj- sk-svcacct- sk-admin- sk-None-", "url", 24),
    _token("openrouter", "sk-or-", "url", 32),
    _token("groq", "gsk_", "alnum", 40),
    _token("xai", "xai-", "alnum", 40),
    _token("perplexity", "pplx-", "alnum", 40),
    _token("huggingface", "hf_ api_org_ hf_oauth_", "alnum", 30),
    _token("langsmith", "lsv2_pt_ lsv2_sk_ ls__", "word", 32),
    _token("replicate", "r8_", "alnum", 32),
    _token("cerebras", "csk-", "alnum", 40),
    _token("fireworks", "fw_", "alnum", 22),
    _token("together", "tgp_v1_", "url", 32),
    _token("nvidia", "nvapi-", "url", 40),
    _token("anyscale", "esecret_", "alnum", 20),
    _token("pinecone", "pcsk_", "word", 40),
    _token("tavily", "tvly-", "url", 24),
    _token("firecrawl", "fc-", "hex", 32),
    _token("jina", "jina_", "url", 40),
    _token("llamacloud", "llx-", "alnum", 40),
    _token("e2b", "e2b_", "hex", 40),
    _token("runpod", "rpa_", "alnum", 40),
    _token("wandb", "wandb_v1_", "word", 40),
    _token("context7", "ctx7sk-", "url", 36),
    _token("kaggle", "KGAT_", "hex", 32),
    _token("bedrock", "ABSK bedrock-api-key-", "base64", 80),
)
_CODE_HOSTS = (
    _token("github", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "word", 30),
    _token(
        "gitlab",
        "glpat- gldt- glrt- glptt- glcbt- glft- glsoat- glimt- glagent- gloas- glffct- GR1348941",
        "dotted",
        20,
    ),
    _token("atlassian", "ATATT ATCTT ATBB BBDC-", "base64", 28),
    _token("npm", "npm_", "alnum", 36),
    _token("pypi", "pypi-Ag", "url", 50),
    _token("rubygems", "rubygems_", "hex", 48),
    _token("clojars", "CLOJARS_", "alnum", 60),
    _shaped("crates-io", "cio", r"[A-Za-z0-9]{32}(?![\w+/=-])", "cio<alnum:32>"),
    _shaped("nuget", "oy2", r"[a-z0-9]{43}\b", "oy2<lower:43>"),
    _token("docker", "dckr_pat_ dckr_oat_ SWMTKN-1- SWMKEY-1-", "base64", 24),
    _token("artifactory", "AKCp cmVmdGtu", "alnum", 50),
    _token("circleci", "CCIPAT_ CCIPRJ_", "word", 40),
    _token("buildkite", "bkua_ bkct_ bkaa_", "dotted", 40),
    _token("sonar", "sqp_ squ_ sqa_", "hex", 40),
    _token("sourcegraph", "sgp_", "word", 40),
    _token("postman", "PMAK-", "url", 50),
)
_CLOUDS = (
    _shaped("aws-key-id", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])", "AKIA<upper:16>"),
    _token("aws-session", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", "base64", 60),
    _token("google-api", "AIza", "url", 35),
    _token("google-oauth", "ya29. GOCSPX- AQ.Ab", "dotted", 24),
    _token("google-refresh", "1//0", "url", 40),
    _shaped(
        "azure-client",
        "7Q~ 8Q~",
        r"[\w~.-]{31,34}",
        "<alnum:3>8Q~<url:34>",
        lead=r"[\w~.-]{3}",
    ),
    _shaped(
        "azure-key",
        "JQQJ99",
        r"[A-Za-z0-9]{20,}+={0,2}",
        "<alnum:52>JQQJ99<alnum:26>",
        lead=r"[A-Za-z0-9]{32,76}",
    ),
    _token("aws-appsync", "da2-", "alnum", 26),
    _token("amazon", "amzn.mws. amzn1.oa2-cs.v1. Atza| Atzr|", "url", 36),
    _shaped("firebase", ":APA91b", r"[\w-]{100,}+", "<alnum:11>:APA91b<url:134>", r"[\w-]{11,22}"),
    _token("yandex", "AQVN y0_ y0__", "url", 35),
    _token("alibaba", "LTAI", "alnum", 16),
    _token("tencent", "AKID", "alnum", 32),
    _token("digitalocean", "dop_v1_ doo_v1_ dor_v1_", "hex", 60),
    _token("cloudflare", "cfut_ cfat_ cfk_", "alnum", 40),
    _shaped("cloudflare", "v1.0-", r"[0-9a-f]{24}-[0-9a-f]{100,}+", "v1.0-<hex:24>-<hex:146>"),
    _token("cloudflare", "eyJhIjoi", "base64", 100),
    _token("vercel", "vcp_ vci_ vca_ vcr_ vck_ vercel_blob_rw_", "word", 24),
    _token("netlify", "nfp_ nfc_ nfo_ nfu_", "alnum", 32),
    _token("heroku", "HRKU-", "url", 32),
    _token("fly", "fm2_ fm1r_ fm1a_ fo1_", "base64", 40),
    _token("render", "rnd_", "alnum", 24),
    _token("deno", "ddp_ ddo_", "alnum", 32),
    _token("supabase", "sb_secret_ sbp_", "url", 28),
    _token("planetscale", "pscale_tkn_ pscale_pw_ pscale_oauth_", "dotted", 30),
    _token("neon", "npg_", "alnum", 12),
    _token("neon", "napi_", "alnum", 48),
    _shaped("astra", "AstraCS:", r"\w{20,}+:\w{60,}+", "AstraCS:<alnum:24>:<hex:64>"),
    _token("aiven", "AVNS_", "url", 16),
    _token("databricks", "dapi dose", "hex", 32),
    _token("tailscale", "tskey-", "url", 20),
    _token("vault", "hvs. hvb. hvr.", "url", 24),
    _shaped("terraform", ".atlasv1.", r"[\w=-]{50,}+", "<alnum:14>.atlasv1.<url:67>", r"\w{14}"),
    _token("pulumi", "pul-", "hex", 40),
    _token("doppler", "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", "dotted", 40),
    _token("1password", "ops_eyJ", "base64", 60),
    _shaped(
        "1password",
        "A3-",
        r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}\b",
        "A3-<upper:6>-<upper:6>-<upper:5>-<upper:5>-<upper:5>-<upper:5>",
    ),
    _token("openshift", "sha256~", "url", 43),
    _token("age-identity", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", "alnum", 50),
)
_SERVICES = (
    _token("slack", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xoxe. xapp-", "dotted", 20),
    _token("slack-cookie", "xoxd-", "base64", 40),
    _shaped("telegram", ":AA %3AAA", r"[\w-]{32,}+", "<digit:10>:AA<url:33>", lead=r"\d{6,12}"),
    _shaped("twitter", "A" * 21, r"(?=\w{0,60}%)[\w%]{80,}+", "A" * 21 + "<alnum:30>%3D<alnum:50>"),
    _shaped("salesforce", "!A", r"[\w.]{80,}\w", "00D<alnum:12>!AQ<alnum:94>", r"00D\w{12,15}"),
    _token("stripe", "sk_live_ rk_live_ sk_test_ rk_test_ sk_prod_", "alnum", 16),
    _token("webhook-secret", "whsec_", "base64", 24),
    _token("square", "sq0atp- sq0csp-", "url", 22),
    _token("shopify", "shpat_ shpca_ shppa_ shpss_", "alnum", 32),
    _token("braintree", "access_token$production$", "alnum", 16),
    _shaped("sendgrid", "SG.", r"[\w-]{16,32}\.[\w-]{30,}+", "SG.<url:22>.<url:43>"),
    _shaped("mailgun", "key-", r"[0-9a-f]{32}\b", "key-<hex:32>", lead=_ALONE),
    _shaped("mailchimp", "-us", r"\d{1,2}\b", "<hex:32>-us14", lead=r"(?<![0-9a-f])[0-9a-f]{32}"),
    _token("brevo", "xkeysib- xsmtpsib-", "url", 60),
    _shaped("resend", "re_", r"[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b", "re_<alnum:8>_<alnum:24>"),
    _shaped("facebook", "EAA", r"[\w-]{60,}+(?![+/=])", "EAAG<alnum:120>", lead=_ALONE),
    _token("easypost", "EZAK EZTK", "alnum", 54),
    _token("flutterwave", "FLWSECK- FLWSECK_TEST-", "url", 32),
    _token("shippo", "shippo_live_ shippo_test_", "hex", 40),
    _token("mercado-pago", "APP_USR-", "url", 50),
    _token("mailersend", "mlsn.", "hex", 64),
    _token("instagram", "IGQVJ IGQWR IGAA", "url", 100),
    _token("wakatime", "waka_", "url", 36),
    _token("adafruit", "aio_", "alnum", 28),
    _token("razorpay", "rzp_live_", "alnum", 14),
    _shaped("woocommerce", "ck_ cs_", r"[0-9a-f]{40}\b", "ck_<hex:40>"),
    _shaped("stream-key", "live_", r"\d{6,12}_[A-Za-z0-9]{30}\b", "live_<digit:9>_<alnum:30>"),
    _token("adobe", "p8e-", "url", 32),
    _token("readme", "rdme_", "alnum", 60),
    _token("zuplo", "zpka_", "word", 40),
    _token("axiom", "xaat- xapt-", "url", 36),
    _token("honeycomb", "hcaik_ hcxik_ hcamk_ hcxmk_", "alnum", 26),
    _token("trigger-dev", "tr_dev_ tr_stg_ tr_prod_ tr_pat_", "alnum", 20),
    _token("nostr", "nsec1", "alnum", 58),
    _shaped("clickup", "pk_", r"\d{4,12}_[A-Z0-9]{32}\b", "pk_<digit:8>_<upper:32>"),
    _token("linear", "lin_api_ lin_oauth_", "alnum", 32),
    _token("notion", "ntn_ secret_", "alnum", 40),
    _token("figma", "figd_ figu_", "url", 36),
    _token("hubspot", "pat-na1- pat-na2- pat-eu1-", "url", 36),
    _token("contentful", "CFPAT-", "url", 40),
    _shaped("dropbox", "sl.", r"(?:u\.)?[\w-]{100,}+", "sl.<url:136>"),
    _token("mapbox", "sk.eyJ", "dotted", 40),
    _token("sentry", "sntrys_ sntryu_ sntrya_", "base64", 40),
    _token("grafana", "glsa_ glc_ eyJrIjoi", "base64", 32),
    _token("new-relic", "NRAK- NRII- NRAA- NRIQ-", "url", 24),
    _token("dynatrace", "dt0c01. dt0s01. dt0s02.", "dotted", 60),
    _token("posthog", "phx_ phs_", "alnum", 40),
    _token("prefect", "pnu_ pnb_", "alnum", 36),
    _token("apify", "apify_api_", "alnum", 30),
    _token("wallet-key", "xprv yprv zprv", "alnum", 100),
    _webhook(
        "slack-webhook",
        "hooks.slack.com/",
        r"(?:services|workflows|triggers)/[A-Za-z0-9/]{30,}+",
        "hooks.slack.com/services/T<upper:10>/B<upper:10>/<alnum:24>",
    ),
    _webhook(
        "chat-webhook",
        "discord.com/api/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/webhookb2/"
        " outlook.office.com/webhook/ hooks.zapier.com/hooks/catch/ open.feishu.cn/open-apis/bot/",
        r"[\w@/-]{16,}+",
        "discord.com/api/webhooks/<digit:18>/<url:68>",
    ),
)
_GENERAL = (
    _shaped(
        "jwt",
        "eyJ eyAi ewog",
        r"[\w-]{8,400}+={0,2}(?:\.[\w-]*+={0,2}\.[\w%-]{10,}+(?:\.[\w-]++){0,2})",
        "eyJ<url:30>.eyJ<url:60>.<url:43>",
    ),
    _token("paseto", "v2.local. v4.local. v2.public. v4.public.", "url", 60),
    _token("secret-key", "sk- sk_", "url", 28),
    _token("secret-key", "sk.", "hex", 32),
)
RULES = (*_MODELS, *_CODE_HOSTS, *_CLOUDS, *_SERVICES, *_GENERAL)
