"""Chinese: the signs that the model weighs, and the wording of each time-to-live class."""

from memgov.text.rating.chinese_words import COUNT, DATE, GAP, PERSON, RELATIVE
from memgov.text.rating.english_features import SOFTWARE
from memgov.text.rating.patterns import pattern, terms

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

SIGNS = {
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
