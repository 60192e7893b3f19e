<settings>
<mirrors><mirror>
<id>a</id>
<url><![CDATA[https://me:pw]]>&#64;a.test/&amp;</url>
</mirror></mirrors>
<servers><server><password>é</password></server></servers>
</settings>
