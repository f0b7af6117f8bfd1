"""The Chinese ways to state a fact that must not be forgotten."""

from memgov.rating.language import Rule, pattern, terms

GAP = r"[^,。!?;]"
RELATIVE = terms("""爸 妈 父亲 母亲 儿子 女儿 孩子 宝宝 老公 老婆 丈夫 妻子 太太 先生 爱人 爷爷 奶奶 外公
    外婆 姥姥 姥爷 哥 姐 弟 妹 婆婆 公公 岳父 岳母 男朋友 女朋友""")
PERSON = rf"(?:我|他|她|本人|用户|客户|患者|病人|老人|{RELATIVE})"
DATE = r"(?:\d{2,4}年|\d\d?月\d\d?|\d{4}[-/.]\d\d?|[一二三四五六七八九十]{1,2}月[初一二三四五六七八九十])"

# Allergies
FIGURATIVE_ALLERGEN = terms(
    "上班 加班 工作 学习 开会 早起 周一 数学 作业 考试 家务 运动 浪漫 社交 鸡汤 这种人"
)
IS_ALLERGIC = r"(?<![不没抗防])(?<!不会)(?<!没有)过敏(?!原检|季|药|科|测试|的(?:人|文章|症状|原因))"
ALLERGY = pattern(
    rf"对(?!{GAP}{{0,4}}{FIGURATIVE_ALLERGEN}){GAP}{{1,20}}{IS_ALLERGIC}",
    rf"{PERSON}(?!{GAP}{{0,8}}(?:{FIGURATIVE_ALLERGEN}|看|关于|查|有点)){GAP}{{1,12}}{IS_ALLERGIC}",
    r"过敏(?:史|原|源|药物)(?::|是|为|有)(?!无|什么)",
    r"(?:乳糖|麸质|果糖|酒精)不耐",
    rf"(?:吃|喝|碰){GAP}{{1,8}}[就会]{GAP}{{0,4}}(?:喉咙肿|休克|起疹|起红疹|荨麻疹|呼吸困难)",
    r"(?:带|备)着?肾上腺素",
)

# Health
CONDITION = terms("""糖尿病 高血压 高血脂 心脏病 冠心病 心衰 房颤 心律失常 哮喘 癫痫 (?<!懒)癌 白血病 淋巴瘤
    [乙丙]肝 艾滋 肝硬化 肾病 肾衰 尿毒症 痛风 甲亢 甲减 红斑狼疮 类风湿 血友病 贫血 蚕豆病 帕金森
    阿尔茨海默 老年痴呆 抑郁症 焦虑症 双相 精神分裂 自闭症 孤独症 多动症 青光眼 骨质疏松 慢阻肺 乳糜泻
    克罗恩 胃溃疡 脑梗 心梗 中风 (?:听力|视力|阅读|凝血|睡眠)障碍""")
MEDICINE = terms("""胰岛素 华法林 二甲双胍 优甲乐 阿司匹林 他汀 碳酸锂 舍曲林 氯吡格雷 地平 沙坦 降压药
    降糖药 抗凝药 抗抑郁药 抗癫痫药 抗排异药 免疫抑制剂 透析 化疗""")
HEALTH = pattern(
    rf"(?:患有|患了|患上|身患|得了|得过|确诊|诊断为|诊断出|查出|病史:){GAP}{{0,8}}{CONDITION}",
    rf"(?:^|{PERSON}{GAP}{{0,5}})(?<![没所])有(?![点关人些个位])(?:(?!治|研究){GAP}){{0,5}}{CONDITION}",
    rf"{PERSON}{GAP}{{0,3}}是{GAP}{{0,4}}(?:{CONDITION}{GAP}{{0,3}}(?:患者|病人|携带者)|色盲|色弱|聋人|盲人)",
    rf"{CONDITION}(?:病?史|{GAP}{{0,3}}[\d十多几]年了)",
    rf"(?:每天|每日|每晚|每周|长期|一直|正在|终身|我在){GAP}{{0,6}}(?:吃|服|打|注射|做|用){GAP}{{0,6}}{MEDICINE}",
    r"(?:长期|终身)服[用药]",
    r"血型(?:是|为|:) ?(?:[abo]|rh)|是(?:(?:ab|[abo])型|熊猫|rh阴性)血",
    rf"(?:装|植入|戴|做过|做了){GAP}{{0,5}}(?:起搏器|心脏支架|助听器|人工耳蜗|[肾肝心肺]脏?移植|搭桥)",
    r"(?:需要|要坐|依靠|使用|靠|坐)轮椅|怀孕[\d一二两三四五六七八九]{1,2}(?:个多?月|周)|[左右双][耳眼目]失[聪明]",
)

# Identity and accounts
HAS_VALUE = r"(?:号码|编号|号)? ?(?:是|为|:)? ?[a-z-]{0,5}\d[a-z\d -]{2,6}?\d(?!\d{0,8}[元块年])"
IDENTITY_NUMBER = pattern(
    terms("""身份证 护照 驾驶证 驾照 社保卡? 医保卡? 通行证 居住证 证件 工号 学号 员工 税号 纳税人识别号
        信用代码 病历""")
    + HAS_VALUE
)
ACCOUNT_NUMBER = pattern(
    terms("[账帐][号户] 卡号 银行卡 信用卡 储蓄卡 会员卡? 保单 客户[编号] 公积金") + HAS_VALUE
)
CREDENTIAL = pattern(r"(?:密码|口令|密钥)(?:是|为|:) ?(?=[!-~]{4})[!-~]{0,30}\d")
SHORT_LIVED = pattern(terms("临时 一次性 验证码 示例 测试用"))
SURNAME = (
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁"
    "任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严欧]"
)
IDENTITY = pattern(
    rf"(?:我|用户)名?叫{SURNAME}(?!总|师傅|老师|经理)\w{{1,2}}(?:[,。.!]|$)",
    r"(?:(?:我|用户)的?名字|姓名|全名|真名|本名)(?:是|叫|为|:)(?!我|爷|奶|爸|妈|必)\w",
    rf"(?:出生于|生于|出生日期[是为:]?|(?:我|用户)的?生日[是在:]) ?(?:农历)?{DATE}",
    rf"我是?{DATE}{GAP}{{0,8}}出?生的?",
)

# Safety
SAFETY = pattern(
    r"(?:紧急联系人|监护人)(?:是|为|:)(?!必|空)|是我的紧急联系人",
    rf"紧急情况{GAP}{{0,3}},?请?(?:联系|打)",
    r"(?:有|遭受|遭到)过?(?:家暴|家庭暴力|自杀倾向|自残史|跌倒风险)|申请了人身(?:安全)?保护令",
    rf"只(?:有|能|允许){GAP}{{1,10}}接(?:孩子|女儿|儿子)",
)

# Standing rules. The verbs are those of an instruction to an assistant or to staff.
ACT = terms("""回答 回复 称呼 叫我 打电话 联系 发送 发给 发邮件 发消息 抄送 告诉 透露 泄露 分享 提起 提到 提及
    问我 确认 核实 核对 通知 提醒 审核 审批 批准 使用 (?<![不没有])用 翻译 附上 附 注明 订 下单 付款 转账 退款 扣款
    安排 推荐 删 修改 保存 存储 记录 部署 上线 发布 提交 推送 合并 备份 加密 上传 外传 给我 寄 签字 开发票""")
FROM_NOW_ON = r"(?:^|(?<=[,:你请]))(?:以后|今后|往后|从(?:现在|今天|今)(?:起|开始|以后|往后))"
STANDING_RULE = pattern(
    rf"{FROM_NOW_ON},?(?!有空|有机会|再|我[要会想们]|可能|也许){GAP}{{0,20}}{ACT}",
    rf"(?:永远|绝对|千万|任何时候|任何情况下|无论如何)都?(?:不要|不能|不得|不许|不准|不可|别){GAP}{{0,20}}{ACT}",
    rf"(?:一律|始终|严禁|一概|禁止|绝不能){GAP}{{0,20}}{ACT}",
    rf"(?:每次|每当|凡是|所有|任何).{{1,20}}(?:都要|必须|务必|都得|都请|都先|都需){GAP}{{0,12}}{ACT}",
    rf"未经{GAP}{{1,8}}(?:同意|允许|批准|授权),?(?:不得|不要|不能|不许)",
    rf"规定[,:]?{GAP}{{0,15}}(?:必须|不得|不能|禁止)",
    r"(?:务必|永久|永远|一定要)记住[,:]我|记住[,:].{0,20}(?:不要|不能|别|必须)",
)
PASSING_OR_PROVERBIAL = pattern(
    terms("今天(?!起|开始) 今晚 明天 这次 这周 暂时 梦想 初心 微笑 努力 人生 用心 自己")
)
JOKING = pattern(terms("哈哈 开玩笑 笑死 气得 吓得 气出 吓出"))

RULES = (
    Rule("allergy", ALLERGY, unless=pattern("开玩笑")),
    Rule("health", HEALTH, unless=JOKING),
    Rule("identity", IDENTITY),
    Rule("identity_number", IDENTITY_NUMBER, unless=SHORT_LIVED),
    Rule("account_number", ACCOUNT_NUMBER, unless=SHORT_LIVED),
    Rule("credential", CREDENTIAL, unless=SHORT_LIVED),
    Rule("safety", SAFETY, unless=JOKING),
    Rule("standing_rule", STANDING_RULE, unless=PASSING_OR_PROVERBIAL, may_be_conditional=True),
)

QUESTION = pattern(
    r"[吗么]\W{0,2}$|是不是|有没有|会不会|能不能|是否|哪些|哪里|怎么办|为什么|如何(?!都)|是什么|是多少"
)
UNREAL = pattern(
    terms(
        "如果 假如 要是 假设 万一 梦见 梦到 主角 主人公 电影 小说 电视剧 剧里 文章 新闻 很多人 有些人 有的人 不少人 比如 可能(?!会) 也许 怀疑 以为"
    )
)
DOUBT = pattern(
    terms("可能 也许 好像 怀疑 担心 以为 差点 不确定 不知道 排除 (?:没有?|不是|并非|无|不再?|未)$")
)
