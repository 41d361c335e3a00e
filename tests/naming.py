"""Generated databases in many naming habits and languages, each with its true keys.

A table is "name rows: columns". `a>parent` refers to the parent's first column, `a=parent` does so one to one, `a'`
holds text, `a"` unique text, and any other column a small number. A plain first column counts from 1.
"""

import re

import numpy as np
import pandas as pd

SCHEMAS = {
    "blog": """
        wp_users 12: ID user_login" user_status; wp_posts 150: ID post_author>wp_users post_parent>wp_posts
        menu_order comment_count post_type'; wp_postmeta 600: meta_id post_id>wp_posts meta_key'; wp_comments 90:
        comment_ID comment_post_ID>wp_posts comment_karma comment_parent>wp_comments user_id>wp_users; wp_terms
        20: term_id name" term_group; wp_termmeta 35: meta_id term_id>wp_terms; wp_usermeta 200: umeta_id
        user_id>wp_users""",
    "tracker": """
        users 30: id login" status; projects 9: id parent_id>projects lft rgt; trackers 3: id position;
        issue_statuses 6: id position; issue_categories 14: id project_id>projects assigned_to_id>users; issues
        400: id tracker_id>trackers project_id>projects category_id>issue_categories status_id>issue_statuses
        author_id>users done_ratio lock_version; time_entries 700: id issue_id>issues user_id>users hours tmonth
        tweek; members 50: id user_id>users project_id>projects; roles 5: id position; member_roles 60: id
        member_id>members role_id>roles""",
    "warehouse": """
        region 5: r_regionkey r_name"; nation 25: n_nationkey n_name" n_regionkey>region; supplier 40: s_suppkey
        s_nationkey>nation; customer 150: c_custkey c_nationkey>nation; part 200: p_partkey p_size; orders 900:
        o_orderkey o_custkey>customer o_shippriority; lineitem 2500: l_orderkey>orders l_partkey>part
        l_suppkey>supplier l_linenumber l_quantity""",
    "models": """
        offices 7: officeCode city"; employees 23: employeeNumber officeCode>offices reportsTo>employees;
        customers 122: customerNumber salesRepEmployeeNumber>employees creditLimit; orders 326: orderNumber
        customerNumber>customers; productlines 7: productLine"; products 110: productCode"
        productLine>productlines quantityInStock; orderdetails 900: orderNumber>orders productCode>products
        quantityOrdered orderLineNumber""",
    "subtypes": """
        BusinessEntity 900: BusinessEntityID; Person 700: BusinessEntityID=BusinessEntity Title'; Employee 120:
        BusinessEntityID=Person VacationHours; EmployeePayHistory 200: BusinessEntityID>Employee Rate; PersonPhone
        650: BusinessEntityID>Person PhoneNumberTypeID>PhoneNumberType; PhoneNumberType 3: PhoneNumberTypeID Name" """,
    "siblings": """
        account 80: id name"; account_profile 80: account_id=account age; account_settings 80: account_id=account
        volume; login 500: id account_id>account attempts; store 6: id floors; sale 300: id store_id>store
        account_id>account boxes""",
    "german": """
        Kunden 60: KundenNr Name" PLZ'; Artikel 45: ArtikelNr Bestand LieferantenNr>Lieferanten
        KategorieNr>Kategorien; Lieferanten 12: LieferantenNr Firma"; Kategorien 8: KategorieNr; Mitarbeiter 9:
        PersonalNr Vorgesetzter>Mitarbeiter; Bestellungen 200: BestellNr KundenNr>Kunden PersonalNr>Mitarbeiter;
        Positionen 600: BestellNr>Bestellungen ArtikelNr>Artikel Anzahl Rabatt""",
    "french": """
        auteurs 25: id nom"; editeurs 6: id; livres 120: id id_auteur>auteurs id_editeur>editeurs nb_pages;
        abonnés 70: id âge; emprunts 400: id id_livre>livres id_abonné>abonnés durée; travaux 15: id; devis 40: id
        id_travail>travaux""",
    "portuguese": """
        tb_cliente 80: idcliente idade idcidade>tb_cidade; tb_cidade 20: idcidade iduf>tb_uf; tb_uf 5: iduf;
        tb_vendedor 7: cod_vendedor; tb_venda 300: cod_venda idcliente>tb_cliente cod_vendedor>tb_vendedor
        parcelas; profissoes 11: id; pessoas 90: id profissao_id>profissoes filhos; tb_item_venda 800: cod_item
        cod_venda>tb_venda qtd""",
    "spanish": """
        paises 10: id; ciudades 40: id pais_id>paises habitantes; profesores 18: id ciudad_id>ciudades;
        asignaturas 30: id id_profesor>profesores creditos curso; alumnos 150: id fk_ciudad>ciudades edad;
        matriculas 600: alumno>alumnos asignatura>asignaturas nota convocatoria; direcciones 60: id numero piso;
        envios 200: id direccion_id>direcciones""",
    "italian": """
        clienti 70: id; ordini 250: id id_cliente>clienti colli; prodotti 35: id id_categoria>categorie giacenza;
        categorie 6: id; righe_ordine 700: id id_ordine>ordini id_prodotto>prodotti quantita""",
    "indonesian": """
        m_barang 50: kd_barang" stok id_satuan>m_satuan; m_satuan 4: id_satuan; m_pelanggan 30: id_pelanggan;
        t_penjualan 200: no_faktur" id_pelanggan>m_pelanggan; t_penjualan_detail 500: id no_faktur>t_penjualan
        kd_barang>m_barang jumlah""",
    "polish": """
        klienci 40: id_klienta wiek; zamowienia 160: id_zamowienia id_klienta>klienci; produkty 25: id; pozycje
        500: id zamowienie_id>zamowienia produkt_id>produkty ilosc""",
    "russian": """
        Сотрудники 9: Код; Товары 30: Код Остаток; Заказы 200: Код КодСотрудника>Сотрудники КодТовара>Товары""",
    "entities": """
        customer_entity 150: entity_id; customer_group 4: group_id; catalog_product_entity 120: entity_id; sales_order
        200: entity_id customer_id>customer_entity""",
    "chinese": """
        学生 60: 学号" 年龄; 课程 12: 课程号 学分; 选课 300: 学号>学生 课程号>课程 成绩""",
    "abbreviated": """
        department 6: dno dname"; employee 60: eno dno>department mgr>employee sal; project 14: pno
        dnum>department; works_on 150: eno>employee pno>project hrs; purchase_order 90: id cust_id>customer;
        customer 35: id; po_line 260: id po_id>purchase_order qty""",
    "social": """
        page 300: id followers; likes 1500: page_id_a>page page_id_b>page; app_user 120: id karma; message 900: id
        sender_id>app_user recipient_id>app_user length; post 400: id created_by>app_user page_id>page views""",
}


def generated(name, seed=0):
    """The tables, and their keys as `helpers.foreign_keys` spells them."""
    random, specs = np.random.default_rng(seed), {}
    for text in SCHEMAS[name].split(";"):
        table, rows, *columns = text.replace(":", "").split()
        specs[table] = int(rows), [re.fullmatch(r"(\w+)([>='\"]?)(\w*)", it).groups() for it in columns]
    firsts, keys = {}, set()

    def values(table, at):
        rows, (column, mark, parent) = specs[table][0], specs[table][1][at]
        if parent:
            keys.add(f"{table}.{column} -> {parent}.{specs[parent][1][0][0]}")
            among = first(parent)
            if mark == "=":
                return np.sort(random.choice(among, rows, replace=False))
            popularity = random.pareto(2, len(among)) + 0.1
            return random.choice(among, rows, p=popularity / popularity.sum())
        if mark:
            codes = np.arange(rows) if mark == '"' else random.integers(4, size=rows)
            return np.array([f"{table[-3:]}{column[:2]}-{it}" for it in codes])
        return random.integers(1, random.choice([4, 8, 13, 30, 101]), rows) if at else np.arange(1, rows + 1)

    def first(table):
        if table not in firsts:
            firsts[table] = values(table, 0)
        return firsts[table]

    tables = {
        table: pd.DataFrame(
            {column: values(table, at) if at else first(table) for at, (column, *_) in enumerate(columns)}
        )
        for table, (_, columns) in specs.items()
    }
    return tables, keys
