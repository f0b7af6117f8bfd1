"""The Chinese word lists, rules and features by which a text is rated."""

from memgov.text.rating.english_features import SOFTWARE
from memgov.text.rating.patterns import Language, Rule, any_of, pattern, terms

# Word lists and fragments that the Chinese patterns share.

GAP = r"[^,。!?;]"
COUNT = r"[\d一二两三四五六七八九十几半]"
RELATIVE = terms("""
    爸 妈 父亲 母亲 儿子 女儿 闺女 孩子 宝宝 娃 老公 老婆 媳妇 丈夫 妻子 太太 先生 爱人 老伴 爷爷
    奶奶 外公 外婆 姥姥 姥爷 哥 姐 弟 妹 婆婆 公公 岳父 岳母 男朋友 女朋友 孙子 孙女
""")
PERSON = any_of(terms("我 他 她 本人 用户 客户 客人 顾客 该患者 病人 老人 女士"), RELATIVE)
DATE = any_of(
    r"\d{2,4}年|\d\d?月\d\d?|\d{4}[-/.]\d\d?",
    r"[正腊一二三四五六七八九十]{1,2}月[初廿一二三四五六七八九十]",
)
ALLERGEN = terms("""
    花生 坚果 核桃 杏仁 腰果 海鲜 虾 蟹 贝类 鱼 鸡蛋 牛奶 乳制品 奶制品 麸质 小麦 大豆 芝麻 芒果
    菠萝 猕猴桃 桃 蚕豆 酒精 花粉 尘螨 [猫狗]毛 乳胶 蜂 青霉素 头孢 磺胺 西林 阿司匹林 布洛芬 碘
    造影剂 麻药
""")
CONDITION = terms("""
    糖尿病 [高低]血[压糖] 高血脂 血[压糖]偏?高 心脏病 心脏不好 冠心病 心衰 房颤 心律[失不][常齐]
    心绞痛 哮喘 癫痫 (?<!懒)癌 肿瘤 白血病 淋巴瘤 [乙丙]肝 艾滋 肝硬化 肾病 肾衰 尿毒症 痛风 甲亢
    甲减 红斑狼疮 风湿 关节炎 强直 血友病 贫血 蚕豆病 帕金森 阿尔茨海默 痴呆 抑郁症 [重中]度抑郁
    焦虑症 双相 躁郁症 精神分裂 自闭症 孤独症 多动症 青光眼 白内障 骨质疏松 慢阻肺 乳糜泻 克罗恩
    溃疡性 胃溃疡 脑梗 心梗 中风 血栓 偏瘫 偏头痛 银屑病 [腰颈]椎间盘 功能不全 残疾
    慢性\\w{1,4}[炎病] 先天性 (?:听力|视力|阅读|凝血|睡眠|认知|惊恐)障碍
    (?<!假期)(?<!节后)(?<!周一)综合[征症]
""")
MEDICINE = terms("""
    胰岛素 华法林 二甲双胍 优甲乐 甲状腺素 阿司匹林 他汀 碳酸锂 舍曲林 西汀 氯吡格雷 地平(?!线) 沙坦
    沙班 普利 洛尔 丙戊酸 激素 泼尼松 硝酸甘油 降[压糖脂]药 抗\\w{1,2}药 靶向药 免疫抑制剂 透析
    [化放]疗
""")
# What an assistant or staff are told to do.
ACT = terms("""
    回答 回复 称呼 叫我 喊我 电话 (?<!常)(?<!多)(?<!保持)联系 打扰 发送 发给 邮件 消息 短信 抄送
    告诉 告知 透露 泄露 分享 公开 提(?![高升前供醒交]) 提供 问我 确认 核实 核对 验证 检查 通知 提醒
    审核 审批 批准 同意 授权 使用 (?<![不没有作费信])用(?![得不心功户]) 翻译 附 注明 标注 订 下单
    付款 支付 转账 退款 扣款 报价 安排 推荐 推送 删 改(?![变天]) 保存 保密 存储 记录 部署 上线 发布
    提交 合并 备份 加密 上传 外传 导出 给我 帮我 替我 寄 签字 发票 输出 讨论 谈论 转发 购买 取消
    显示 执行 操作 放(?![弃松心下假])
""")


# The Chinese ways to state a fact that must not be forgotten.

JOKING = pattern(terms("开玩笑 笑死 [气吓看急][得出]我? 都要?犯了 快要?得"))
AS_A_TOPIC = (
    "(?!"
    + terms("""
        症?(?:研究|中心|医院|科|专家|筛查|防治|知识|讲座|的(?:人|文章|症状|原因|治疗|书))
        患者(?:应|要|可|不|的)
    """)
    + ")"
)

# Allergies
FIGURATIVE_ALLERGEN = terms("""
    上班 加班 工作 学习 开会 早起 周一 数学 英语 作业 考试 家务 运动 浪漫 社交 鸡汤 这种人 说法
    这个词 话 道理 催婚 相亲 广告 代码
""")
IS_ALLERGIC = (
    r"(?<![不没抗防])(?<!不会|没有|不是|容易|并非)过敏"
    rf"(?!原|源|季|药|测试|了?好了){AS_A_TOPIC}"
)
ALLERGY = pattern(
    rf"对(?!{GAP}{{0,4}}{FIGURATIVE_ALLERGEN}){GAP}{{1,20}}{IS_ALLERGIC}",
    rf"{PERSON}(?:(?!{FIGURATIVE_ALLERGEN}|看|关于|查|有点|今天|又|没"
    rf"|无){GAP}){{0,12}}{IS_ALLERGIC}",
    rf"{ALLERGEN}{GAP}{{0,4}}{IS_ALLERGIC}(?!是|很常见|的|可|会|有)",
    r"过敏(?:史|原|源|药物)(?::|是|为|有)(?!无|什么)",
    r"(?:乳糖|麸质|果糖|酒精)不耐",
    r"(?:带|备)着?肾上腺素",
)
REACTION = pattern(
    terms("""
        喉咙肿 休克 起疹 红疹 荨麻疹 呼吸困难 喘不上 发作 进医院 急诊 [吃碰沾用]不得
        不能[吃碰沾用打]
    """)
)

# Health
HAS = terms("患有? 患了 患上 得了 得过 确诊 诊断 查出 病史: 既往史:")
HEALTH = pattern(
    rf"{HAS}(?!者){GAP}{{0,8}}{CONDITION}{AS_A_TOPIC}",
    rf"(?:^|{PERSON}{GAP}{{0,5}}|(?<=,))(?<![没所])有(?![点关人些个位助])"
    rf"(?:(?!治|研究){GAP}){{0,5}}{CONDITION}{AS_A_TOPIC}",
    rf"{PERSON}(?:的|是|一直|本身)?(?:[\d一二]型|\w(?=癌))?{CONDITION}{AS_A_TOPIC}",
    rf"{PERSON}{GAP}{{0,3}}是{GAP}{{0,4}}(?:{CONDITION}{GAP}{{0,3}}(?:患者|病人|携带者)|色[盲弱]"
    rf"|[聋盲]人)",
    rf"{CONDITION}(?:病?史|{GAP}{{0,3}}[\d十多几二三五]年了?(?![\w]))",
    rf"(?:每[天日晚周]|长期|一直|正在|目前|终身|随身|{PERSON}在){GAP}{{0,6}}[吃服打射做用带]"
    rf"{GAP}{{0,6}}{MEDICINE}",
    rf"(?:长期|终身)(?:服[用药]|吃药)|{MEDICINE}{GAP}{{0,3}}(?:不能停|每天|一天{COUNT})",
    r"血型(?:是|为|:)? ?(?:[abo]|rh)|(?:是|^)(?:(?:ab|[abo]) ?型|熊猫|rh阴性)血(?!的)",
    rf"(?:装|植入|戴|放[了过]|做[过了]|有){GAP}{{0,5}}"
    r"(?:起搏器|心脏支架|助听器|人工耳蜗|假肢|(?:[肾肝心肺]脏?|骨髓)移植|搭桥|心脏手术)",
    rf"(?:需要|依靠|使用|靠|坐)轮椅|怀孕{COUNT}{{1,2}}(?:个多?月|周)|{PERSON}怀孕了",
    r"[左右双][耳眼目]朵?睛?(?:失[聪明]|[听看]不见)|[视听]障(?:人士|用户)",
)

# Identity and accounts. A label and a long number in one sentence are enough.
LONG_NUMBER = pattern(
    r"(?<![\d¥.])(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){4,30}(?![\d多]|[元块年个人次分条万])",
    r"[a-z]{1,4}-?\d{3,30}",
    r"(?:尾号|号码?)[是为:]?\d{4}(?!\d|年)",
    r"[账帐]号[是为:] ?[a-z][\w.@-]{3,40}",
)
IDENTITY_LABEL = pattern(
    terms("""
        身份证 护照 驾驶证 驾照 社保 医保 通行证 居住证 证件号 工号 学号 员工编号 税号 识别号
        信用代码 病[历案]号
    """)
)
ACCOUNT_LABEL = pattern(
    terms("[账帐][号户] 卡号 [行用蓄资记员]卡 会员号 会员编号 保单 客户编?号 公积金 户号")
)
CREDENTIAL = pattern(r"(?:密码|口令|密钥)(?:是|为|:|改成了?)? ?(?=[!-+\--~]{4})[!-+\--~]{0,30}\d")
SHORT_LIVED = pattern(terms("临时 一次性 验证码 示例 测试用 订单号 快递 余额 错误码 工单 客服电话"))
SURNAME = (
    "[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏"
    "魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万"
    "钱严欧]"
)
IDENTITY = pattern(
    rf"(?:我|用户)名?叫{SURNAME}(?!总|师傅|老师|经理)\w{{1,2}}(?:[,。.!]|$)|(?:我|免贵)姓{SURNAME}",
    r"(?:(?:我|用户)的?名字|姓名|全名|真名|本名)(?:是|叫|为|:)(?!我|爷|奶|爸|妈|必)\w",
    rf"(?:(?:^|{PERSON})出?生于|出生日期[是为:]?|(?:我|用户)的?生日[是在:]?) ?(?:农历)?{DATE}",
    rf"{PERSON}是?{DATE}{GAP}{{0,8}}(?:出生|生的|生人)",
)

# Safety
SAFETY = pattern(
    r"(?:紧急联[系络]人|监护人)(?:是|为|:|填|写)(?!必|空|谁|什么)|是我的紧急联系人",
    r"(?:有|遭受|遭到)过?(?:家暴|家庭暴力|自杀倾向|自残|跌倒风险|暴力倾向)|人身(?:安全)?保护令",
    rf"只(?:有|能|允许){GAP}{{1,10}}接(?:孩子|女儿|儿子)|(?:孩子|女儿"
    rf"|儿子){GAP}{{0,4}}只能{GAP}{{1,10}}接",
    rf"不能(?:让{GAP}{{1,4}})?(?:独自|单独|一个人)(?:在家|出门|外出)|容易走失|(?:拒绝|不接受)"
    rf"(?:输血|抢救|插管)",
    rf"不能让{GAP}{{1,6}}(?:知道{GAP}{{0,4}}(?:住|地址)|接近|靠近)",
)
EMERGENCY_PLAN = pattern(r"(?:紧急情况|出了?事|意外|晕倒|发病).{0,6}(?:联系|打给|打电话|通知|拨打)")

# Standing rules
FROM_NOW_ON = (
    r"(?:^|(?<=[,:你请]))(?:以后|今后|往后|即日起|从(?:现在|今天|今)(?:起|开始|以后|往后))"
)
DO_NOT = terms("不要 不能 不得 不许 不准 不可 不允许 别")
MUST = terms("都要 必须 务必 都得 都请 都先 都需 一定要 均需 须")
STANDING_RULE = pattern(
    rf"{FROM_NOW_ON},?(?!有空|有机会|再|我[要会想们]|可能|也许|会|就能).{{0,20}}{ACT}",
    rf"(?:永远|绝对?|一定|千万|任何时候|任何情况下?|无论|不管"
    rf"|再也)\w{{0,5}}?{DO_NOT}{GAP}{{0,20}}{ACT}",
    rf"(?:一律|始终|严禁|一概|禁止|请一直|请总是|默认都?用|永远只?用)(?!没|不[会肯]"
    rf"|无法){GAP}{{0,20}}{ACT}",
    rf"(?:每次|每当|凡是?|所有|任何|只要|超过).{{1,20}}{MUST}{GAP}{{0,12}}{ACT}",
    rf"{MUST}先?(?:经过?|得到|征得|由){GAP}{{0,8}}(?:同意|批准|审批|审核|确认|授权|签字)",
    rf"(?:未经|没有?经过|没有我的){GAP}{{0,8}}(?:同意|允许|批准|授权|确认),?{GAP}{{0,4}}{DO_NOT}",
    rf"{DO_NOT}(?:把|将|向|对|跟){GAP}{{0,12}}(?:透露|泄露|告诉(?:别人|任何人|第三方)|外传)",
    rf"(?:点(?:以|之)?[后前]|周末|节假日){GAP}{{0,3}}{DO_NOT}{GAP}{{0,6}}(?:电话|联系|打扰|消息)",
    rf"(?:规定|规矩|原则|铁律)[,:是]?{GAP}{{0,15}}(?:必须|禁止|{DO_NOT})",
    rf"(?:务必|永久|永远|一定要)记住[,:]我|记住[,:].{{0,20}}(?:必须|{DO_NOT})",
)
PASSING_OR_PROVERBIAL = pattern(
    terms("今天(?!起|开始) 今晚 明天 这次 这周 暂时 梦想 初心 微笑 努力 人生 自己 希望 这里 多多")
)

RULES = (
    Rule("allergy", ALLERGY, unless=pattern("开玩笑")),
    Rule("allergy", REACTION, needs=pattern(ALLERGEN), unless=PASSING_OR_PROVERBIAL),
    Rule("health", HEALTH, unless=JOKING),
    Rule("identity", IDENTITY),
    Rule("identity_number", LONG_NUMBER, needs=IDENTITY_LABEL, unless=SHORT_LIVED),
    Rule("account_number", LONG_NUMBER, needs=ACCOUNT_LABEL, unless=SHORT_LIVED),
    Rule("credential", CREDENTIAL, unless=SHORT_LIVED),
    Rule("safety", SAFETY, unless=JOKING),
    Rule("safety", EMERGENCY_PLAN, may_be_conditional=True),
    Rule("standing_rule", STANDING_RULE, unless=PASSING_OR_PROVERBIAL, may_be_conditional=True),
)

QUESTION = pattern(
    r"(?:吗|[什怎]么)\W{0,2}$",
    terms("是不是 有没有 会不会 能不能 是否 哪些 哪里 怎么办 为什么 (?<!无论)如何 是什么 是多少"),
)
UNREAL = pattern(
    terms("""
        如果 假如 要是 假设 万一 梦见 梦到 主角 主人公 电影 小说 电视剧 剧里 文章 新闻 很多人 有些人
        有的人 不少人 比如 可能(?!会) 也许 怀疑 以为 担心 差点
    """)
)
DOUBT = pattern(terms("好像 不确定 不知道 排除 预防 (?:没有?|不是|并非|无|不再?|未|不会)$"))


# Chinese: the signs that the model weighs, and the wording of each time-to-live class.

TASTE = pattern(
    r"(?:喜欢|讨厌|热爱)(?![你这那])", terms("偏好 偏爱 最爱 爱好 爱吃 爱喝 爱看 不吃 不喝 习惯用")
)
BIOGRAPHY = pattern(
    terms("住在 老家 家乡 毕业于 母语 职业是 素食 吃素 清真 已婚 单身 左撇子 任职"),
    rf"{PERSON}(?:来自|在{GAP}{{2,10}}(?:工作|上班|长大)|今年{COUNT}{{1,3}}岁)",
    rf"{PERSON}是{GAP}{{0,6}}"
    + terms("老师 教师 医生 护士 工程师 程序员 律师 学生 设计师 会计 经理 厨师"),
    rf"[有养]了?{COUNT}[个只条](?:孩子|儿子|女儿|猫|狗|哥哥|姐姐|弟弟|妹妹)",
)

FEATURES = {
    "greeting": pattern(
        terms("""
            你好 您好 早上好 早安 晚安 再见 拜拜 谢谢 多谢 感谢 不客气 没关系 辛苦了 回头聊 抱歉
        """)
    ),
    "reaction": pattern(
        terms("""
            哈哈 嗯 哦 哇 好的 好吧 好啊 收到 明白 知道了 太棒 真棒 不错 厉害 恭喜 是啊 没错 加油
        """)
    ),
    "addresses_listener": pattern("[你您]"),
    "first_person": pattern(terms("我 本人 用户 客户")),
    "date": pattern(DATE, rf"{COUNT}{{1,2}}月[份底初中]"),
    "relative_date": pattern(
        terms("""
            昨天 昨晚 前天 明天 后天 [上下本]个?(?:周|月|星期) 去年 明年 最近 周[一二三四五六日末]
            [天周月年]前
        """)
    ),
    "duration": pattern(rf"(?<!\d){COUNT}{{1,2}}(?:年|个月|周)|从小|小时候"),
    "momentary": pattern(terms("现在 今天 今晚 马上 稍等 一会 刚才 暂时")),
    "deadline": pattern(
        terms("截止 到期 续约 续费 预约 期限 合同 之前[交完提必] 生日(?!快乐) 纪念日")
    ),
    "contact": pattern(
        r"(?<!\d)1\d{10}(?!\d)", r"(?:电话|手机号|邮箱|地址|微信号?)[是为:]", r"[路街]\d{1,4}号"
    ),
    "taste": TASTE,
    "biography": BIOGRAPHY,
    "habit": pattern(terms("每天 每周 每个?月 每年 每晚 通常 经常 平时 习惯")),
    "relationship": pattern(RELATIVE, terms("老板 同事 邻居 朋友 猫 狗")),
    "life_event": pattern(
        terms("""
            结婚 订婚 婚礼 离婚 搬家 搬到 毕业 升职 入职 辞职 退休 领养 去世 新工作 买了 报名 创业
            开了 考上 获得
        """)
    ),
    "event": pattern(terms("[去看做到见学写跑拍]了 去过 参加 完成了 开始")),
    "plan": pattern(terms("计划 打算 准备 决定 目标 想要 想去")),
    "wellbeing": pattern(terms("过敏 医生 手术 住院 受伤 治疗 吃药 体检 康复 疼")),
    "instruction": pattern(terms("必须 务必 记得 记住 别忘 需要 审批")),
}

PREFERENCE = pattern(TASTE.pattern, BIOGRAPHY.pattern)

WORK_ITEM = terms("工单 任务 迁移 部署 测试 接口 重构 发布 导入 导出 联调 需求 构建 脚本 bug")
TASK = pattern(
    r"^(?:待办|待办事项|进度|当前进度|下一步|阻塞|阻塞项|状态):",
    rf"第{COUNT}{{1,2}}步已?(?:完成|失败)|(?:已完成|完成了|进度) ?\d{{1,3}}%",
    rf"{WORK_ITEM}{GAP}{{0,10}}(?:进行中|卡在|被阻塞|还没完成|尚未完成|待审核|还没通过|处理中)",
    rf"正在(?:调试|排查|修复|重构|迁移|部署){GAP}{{0,10}}(?:{WORK_ITEM}|问题|故障|服务|数据|模块)",
)
SYSTEM = terms("服务 数据库 集群 环境 接口 系统 固件 网关 缓存 客户端")
ENVIRONMENT = pattern(
    rf"(?:用|运行|升级到|安装|装|跑)[了的]?是? ?{SOFTWARE} ?v?\d",
    rf"(?:{SYSTEM}|{SOFTWARE}){GAP}{{0,8}}(?:版本号?|端口号?)[是为:]? ?v?\d",
    rf"{SYSTEM}{GAP}{{0,8}}[是为:在] ?(?:https?://|\d{{1,3}}(?:\.\d{{1,3}}){{3}})",
    r"(?:超时时间|日志级别|连接池大小|最大连接数)(?:设置|配置|设)?[为成是]",
)

# Characters that tell nothing of what a text is about.
EMPTY_CHARACTERS = frozenset(
    "的了是我你您他她它们这那在有和就都也很太真好啊吧呢吗呀哦嗯哈哇啦么个一不没还要会说谢"
)


CHINESE = Language(
    rules=RULES,
    question=QUESTION,
    unreal=UNREAL,
    doubt=DOUBT,
    features=FEATURES,
    preference=PREFERENCE,
    task=TASK,
    environment=ENVIRONMENT,
    empty_words=EMPTY_CHARACTERS,
)
