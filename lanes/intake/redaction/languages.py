"""The words with which languages other than English name a credential and give its value."""

from lanes.intake.redaction.rule import Lazy, words

# These mean only "password", so they count wherever the English word would, as in `senha=…`.
FOREIGN_PASSWORD = words(
    "passe passwort kennwort contraseña contrasena contrasenya senha wachtwoord lösenord losenord "
    "passord adgangskode kodeord salasana hasło haslo heslo jelszó jelszo parolă lozinka şifre "
    "пароль парола лозинка 密码 密碼 口令 パスワード パスフレーズ 暗証番号 비밀번호 비번 패스워드 "
    "पासवर्ड পাসওয়ার্ড รหัสผ่าน סיסמה סיסמא گذرواژه پسورد"
) | {"mật khẩu", "mat khau", "kata sandi", "kata laluan", "كلمة المرور", "كلمة السر", "رمز عبور"}
# These are stems, or have other meanings too, so a value after them must look like a password.
MAYBE_PASSWORD = words("clave parola sifre sandi парол κωδικ 암호 合言葉")
FOREIGN_TOKEN = words(
    "jeton schlüssel chiave chave clé sleutel anahtar токен ключ 令牌 密钥 密鑰 秘钥 金鑰 トークン "
    "シークレット キー 토큰"
)

# These say "is", "becomes" or "to", and stand between spaces just before the value.
_LINKS = (
    "es era será sea a por é foi para è e est était sera c'est ist lautet war auf zu is naar är er "
    "til till on jest to na je este adalah ialah yaitu menjadi là la thành είναι это теперь был "
    "будет на це е هي هو היא - – — → ->"
)
_UNSPACED_LINKS = "[是为為成到用はをがに]|就是|คือ|เป็น|[은는을를이가](?= )"
FOREIGN_LINK = (
    rf"[ \u00a0\u202f]?[:：＝] *+|(?:{_UNSPACED_LINKS})[:：、，, \u3000]*+"
    rf"| (?:{'|'.join(_LINKS.split())}):? "
)

_NAMES = "|".join(sorted(FOREIGN_PASSWORD | MAYBE_PASSWORD | FOREIGN_TOKEN))
# A label, prompt or message in a translation file is assigned to `password` just as a value is.
INTERFACE_TEXT = Lazy(
    rf"(?u:(?i:{_NAMES}))|[请請您你]|输入|輸入|必[须須填]|不能|不正确|至少|以上|错误|錯誤|失[败敗]|成功"
    r"|忘|确认|確認|修改|重置|显示|表示|入力|変更|設定|设置|ここ|あなた|ください|ます|ません|です|文字"
    r"|\d[位个個桁자]|입력|확인|필수|니다|세요|(?u:(?i:ваш|твой|введ|обязат|забы|неверн|измен|скрыт))"
)
# These scripts are written without spaces, or attach their particles to the word before.
_UNSPACED_LETTERS = r"\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
# This adds Armenian, Hebrew, Arabic and Indic letters, and full-width Latin letters and digits.
OTHER_LETTERS = (
    rf"{_UNSPACED_LETTERS}\u0531-\u05ea\u0620-\u0669\u066e-\u06d3\u0900-\u0963\u0966-\u0dff"
    r"\u1e00-\u1eff\uff10-\uff19\uff21-\uff3a\uff41-\uff5a"
)


def in_each_case(names: frozenset[str]) -> tuple[str, ...]:
    """Spell triggers in each usual case, because the search ignores only the case of ASCII."""
    forms = {form for name in names for form in (name, name.capitalize(), name.upper())}
    return tuple(sorted({form.encode().lower().decode() for form in forms}))
